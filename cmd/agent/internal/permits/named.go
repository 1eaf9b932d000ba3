package permits

import "github.com/google/uuid"

// nameLength is that of a UUID with its dashes, which tells it from a token.
const nameLength = 36

// Name is a random UUID that a gateway gives to a request, and ends it by. The zero Name is none.
type Name uuid.UUID

// ParseName reads a UUID that is written with dashes.
func ParseName(text string) (name Name, ok bool) {
	if len(text) != nameLength {
		return Name{}, false
	}
	id, err := uuid.Parse(text)
	return Name(id), err == nil && id != uuid.Nil
}

// token is that of the request's nth permit. It has several if the gateway asks about it more than once.
func (name Name) token(nth int) token {
	name[len(name)-1] ^= byte(nth)
	return token(name)
}

// freeTokenLocked finds a token for a request's next permit. There is none if its end has come first.
func (k *Keeper) freeTokenLocked(name Name) (t token, ok bool) {
	if k.ended.Has(name) {
		return token{}, false
	}
	for nth := range mostPermits {
		if t := name.token(nth); k.table.entries[t] == nil {
			return t, true
		}
	}
	return token{}, false
}

// endNamed ends a request's permits. Every request has a name, so one with no permit is not an unknown end.
func (k *Keeper) endNamed(name Name, end End) {
	k.ended.Add(name) // first, so that a permit being issued now is either found below or never kept
	for nth := range mostPermits {
		if !k.end(name.token(nth), end) {
			return
		}
	}
}
