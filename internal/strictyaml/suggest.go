package strictyaml

import (
	"strconv"
	"strings"
)

// Quote makes a user's text safe and short enough for a message.
func Quote(text string) string {
	const longest = 64
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return strconv.Quote(text)
}

// Suggest says what to write instead of word: the choice that it resembles, or else all of them.
func Suggest[S ~string](word S, choices ...S) string {
	names := make([]string, len(choices))
	for i, c := range choices {
		names[i] = string(c)
	}
	if near := nearest(string(word), names); near != "" {
		return "did you mean " + near + "?"
	}
	const mostListed = 40 // every fixed set of choices fits; a file's thousands of policies do not
	if len(names) > mostListed {
		names = append(names[:mostListed], "...")
	}
	return "use one of " + strings.Join(names, ", ")
}

// nearest returns the choice that word is a likely slip for, or "".
func nearest(word string, choices []string) (best string) {
	if len(word) > 64 {
		return ""
	}
	word = strings.ToLower(word)
	least := min(len(word)/3, 3) + 1
	for _, c := range choices {
		d := distance(word, c)
		if min(len(word), len(c)) >= 4 && (strings.HasPrefix(c, word) || strings.HasPrefix(word, c)) {
			d = min(d, 1)
		}
		if d < least {
			best, least = c, d
		}
	}
	return best
}

// distance counts the insertions, deletions, changes and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range len(b) {
			row[j+1] = min(old[j], old[j+1], row[j]) + 1
			if a[i] == b[j] {
				row[j+1] = old[j]
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
