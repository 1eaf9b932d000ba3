package envoyconfig

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/flyball/flyball/internal/strictyaml"
)

// maxRules is the most rate_limit blocks in all the files together.
const maxRules = 10_000

// Config is a set of domains. It never changes, and the zero value has none.
type Config struct {
	// Rules are in the order of the files.
	Rules   []*Rule
	domains map[string]*Domain
}

// Rule is one rate_limit block.
type Rule struct {
	// ID is a valid policy name that holds no descriptor's value. It depends only on what the rule
	// matches and on its unit, so it lasts through a change of limit or of position.
	ID string
	// Where is the file and the field, for people.
	Where string

	Unit                     Unit
	RequestsPerUnit          uint32
	Unlimited, Shadow, Quota bool
	// PerValue is whether descriptors that match are counted apart.
	PerValue bool
	Name     string
	Replaces []string
}

// file is a file's name and text.
type file struct {
	name string
	data []byte
}

// build reads files, reporting the mistakes in all of them. With merge, several may have one domain.
func build(files []file, merge bool) (*Config, error) {
	c := &Config{domains: map[string]*Domain{}}
	var errs []error
	for _, f := range files {
		errs = append(errs, c.addFile(f, merge))
		if len(c.Rules) > maxRules {
			return nil, fmt.Errorf("%s: the configuration has more than %d limits", f.name, maxRules)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return c, nil
}

// Domain returns nil if there is none of that name.
func (c *Config) Domain(name string) *Domain { return c.domains[name] }

func (c *Config) addFile(f file, merge bool) error {
	var doc document
	if err := strictyaml.Decode(f.name, f.data, &doc); err != nil {
		return err
	}
	domain := c.domains[doc.Domain]
	if domain == nil {
		domain = &Domain{file: f.name}
		c.domains[doc.Domain] = domain
	} else if !merge {
		return fmt.Errorf("%s: duplicate domain %s, also in %s; to combine them, give --envoy.merge-domains",
			f.name, strictyaml.Quote(doc.Domain), domain.file)
	}
	return c.add(&domain.root, doc.Descriptors, trail{where: f.name + ": ", keys: doc.Domain, digest: sha256.Sum256([]byte(doc.Domain))})
}

// trail is the way from a domain down to a descriptor.
type trail struct {
	where, keys string
	digest      [sha256.Size]byte // of the domain, keys and values
	perValue    bool
}

func (c *Config) add(parent *node, descriptors []descriptor, above trail) error {
	for i, d := range descriptors {
		where := above.where + strictyaml.Index("descriptors", i)
		n := parent.addChild(&d)
		if n == nil {
			return fmt.Errorf("%s: duplicate descriptor: another file of this domain has the same key and value", where)
		}
		here := trail{
			where: where + ".", keys: fmt.Sprintf("%.*s", readableLength, above.keys+"."+d.Key), perValue: above.perValue || n.perValue,
			digest: sha256.Sum256(fmt.Appendf(above.digest[:], "%q%q", d.Key, d.Value)),
		}
		if d.RateLimit != nil {
			n.rule = newRule(&d, where, here)
			c.Rules = append(c.Rules, n.rule)
		}
		if err := c.add(n, d.Descriptors, here); err != nil {
			return err
		}
	}
	return nil
}

// readableLength is what a policy's name has room for, beside an ID's prefix and hash.
const readableLength = 40

func newRule(d *descriptor, where string, t trail) *Rule {
	limit := d.RateLimit
	r := &Rule{Where: where, Unlimited: limit.Unlimited, Shadow: d.ShadowMode, Quota: d.QuotaMode, PerValue: t.perValue, Name: limit.Name}
	r.Unit, r.RequestsPerUnit = limit.unit(), limit.RequestsPerUnit
	for _, other := range limit.Replaces {
		r.Replaces = append(r.Replaces, other.Name)
	}
	readable := strings.Map(func(c rune) rune {
		if c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '.' || c == '-' {
			return c
		}
		return '_'
	}, t.keys)
	r.ID = fmt.Sprintf("envoy.%s.%.8x", readable, sha256.Sum256(append(t.digest[:], byte(r.Unit))))
	return r
}
