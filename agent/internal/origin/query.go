package origin

import (
	"strconv"
	"strings"
)

// Query is the value of a parameter in a raw query, or empty if servers could disagree about it.
// Some split at a semicolon as well as at an ampersand. Most keep a stray percent sign, where
// url.ParseQuery would leave the parameter out and so miss the value that the service reads.
func Query(raw, name string) string {
	value := parameter(raw, name, "&")
	if strings.Contains(raw, ";") && parameter(raw, name, "&;") != value {
		return ""
	}
	return value
}

func parameter(raw, name, separators string) string {
	values := make([]string, 0, 2)
	for pair := range strings.FieldsFuncSeq(raw, func(c rune) bool { return strings.ContainsRune(separators, c) }) {
		if key, value, _ := strings.Cut(pair, "="); unescape(key) == name {
			values = append(values, unescape(value))
		}
	}
	return Sole(values)
}

func unescape(text string) string {
	text = strings.ReplaceAll(text, "+", " ")
	if !strings.Contains(text, "%") {
		return text
	}
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '%' && i+2 < len(text) {
			if code, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
				c, i = byte(code), i+2
			}
		}
		plain = append(plain, c)
	}
	return string(plain)
}
