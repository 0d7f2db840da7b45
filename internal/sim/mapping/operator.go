package mapping

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// compileLeaf reads a value, or one of EventBridge's comparison operators.
func compileLeaf(rule json.RawMessage) (matcher, error) {
	if isText(rule) {
		return onText(func(s string) bool { return s == as[string](rule) }), nil
	}
	if !isObject(rule) { // numbers are compared as they are written
		return func(value json.RawMessage) bool { return bytes.Equal(value, rule) }, nil
	}
	if operators := as[object](rule); len(operators) == 1 {
		for name, operand := range operators {
			if test := operator(name, operand); test != nil {
				return test, nil
			}
		}
	}
	return nil, fmt.Errorf("%.100s is no comparison that a local run knows", rule)
}

// operator returns nil for an unknown name, or an operand that does not suit it.
func operator(name string, operand json.RawMessage) matcher {
	isLeaf := func(value json.RawMessage) bool { return value != nil && !isObject(value) }
	switch name {
	case "exists":
		if want, err := strconv.ParseBool(string(operand)); err == nil {
			return func(value json.RawMessage) bool { return isLeaf(value) == want }
		}
	case "anything-but":
		if operand[0] != '[' {
			operand = slices.Concat([]byte("["), operand, []byte("]"))
		}
		if excluded, err := anyOf(operand, compileLeaf); err == nil {
			return func(value json.RawMessage) bool { return isLeaf(value) && !excluded(value) }
		}
	case "numeric":
		return numeric(as[[]json.RawMessage](operand))
	case "cidr":
		if block, err := netip.ParsePrefix(as[string](operand)); err == nil {
			return onText(func(s string) bool {
				address, _ := netip.ParseAddr(s) // no block holds the zero address
				return block.Contains(address)
			})
		}
	case "prefix", "suffix", "equals-ignore-case", "wildcard":
		return textOperator(name, operand)
	}
	return nil
}

// textOperator takes a list of texts too, as it must inside anything-but.
func textOperator(name string, operand json.RawMessage) matcher {
	flags := "(?s)"
	if inner := as[object](operand)["equals-ignore-case"]; inner != nil {
		flags, operand = "(?si)", inner
	}
	var choices []string
	for _, text := range items(operand) {
		if !isText(text) {
			return nil
		}
		choices = append(choices, regexp.QuoteMeta(as[string](text)))
	}
	choice := "(" + strings.Join(choices, "|") + ")"
	// In a quoted wildcard a backslash is doubled. It escapes a star or another backslash.
	stars := strings.NewReplacer(`\\\\`, `\\`, `\\\*`, `\*`, `\*`, ".*")
	re, err := regexp.Compile(flags + map[string]string{
		"prefix": "^" + choice, "suffix": choice + "$", "equals-ignore-case": "(?i)^" + choice + "$", "wildcard": "^" + stars.Replace(choice) + "$",
	}[name])
	if err != nil {
		return nil
	}
	return onText(re.MatchString)
}

// numeric reads one or two comparisons, as in [">", 0, "<=", 5].
func numeric(terms []json.RawMessage) matcher {
	if len(terms) != 2 && len(terms) != 4 {
		return nil
	}
	signs := map[string][]int{"<": {-1}, "<=": {-1, 0}, "=": {0}, ">=": {0, 1}, ">": {1}}[as[string](terms[0])]
	bound, err := strconv.ParseFloat(string(terms[1]), 64)
	rest := matcher(func(json.RawMessage) bool { return true })
	if len(terms) == 4 {
		rest = numeric(terms[2:])
	}
	if signs == nil || err != nil || rest == nil {
		return nil
	}
	return func(value json.RawMessage) bool {
		n, err := strconv.ParseFloat(string(value), 64)
		return err == nil && slices.Contains(signs, cmp.Compare(n, bound)) && rest(value)
	}
}

func isText(raw json.RawMessage) bool { return len(raw) > 0 && raw[0] == '"' }

func onText(test func(string) bool) matcher {
	return func(value json.RawMessage) bool { return isText(value) && test(as[string](value)) }
}
