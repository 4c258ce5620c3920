package bindings

import (
	"fmt"
	"go/token"
	"strings"
	"unicode"
)

// exported makes a name such as NnScaleFloat4 of "nn::scale<float, 4u>".
func exported(text string) string {
	text = strings.NewReplacer("(anonymous namespace)", "", "*", " ptr ", "-", " minus ", " const", "").Replace(text)
	var name []rune
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if digits := strings.TrimRight(word, "ulUL"); digits != "" && strings.Trim(digits, "0123456789") == "" {
			word = digits
		}
		letters := []rune(word)
		if len(name) > 0 && unicode.IsDigit(name[len(name)-1]) && unicode.IsDigit(letters[0]) {
			name = append(name, 'x')
		}
		name = append(append(name, unicode.ToUpper(letters[0])), letters[1:]...)
	}
	if !token.IsExported(string(name)) {
		return "X" + string(name)
	}
	return string(name)
}

func unexported(text string) string {
	name := []rune(exported(text))
	name[0] = unicode.ToLower(name[0])
	return string(name)
}

// names are those that are taken in one scope.
type names map[string]bool

// take adds a number to a name that is taken, or is a keyword.
func (taken names) take(wanted string) string {
	name := wanted
	for i := 2; taken[name] || token.IsKeyword(name); i++ {
		name = fmt.Sprint(wanted, i)
	}
	taken[name] = true
	return name
}
