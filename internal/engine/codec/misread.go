package codec

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/sqskit/sqskit/internal/text"
)

// checkBody refuses a body that decoded into t without an error, but not as
// its producer meant.
func checkBody(t reflect.Type, body value) error {
	return place{whole: true}.check(t, body)
}

// A place is where a value stands in the body.
type place struct {
	depth int
	whole bool // the value is the body, or is in collections only: it is a payload, not a part of one
}

func (p place) check(t reflect.Type, v value) error {
	if p.depth > maxDepth || !v.isObject() && !v.isList() && v != "null" {
		return nil
	}
	switch s := shapeOf(t); {
	case v == "null":
		if p.whole && t.Kind() == reflect.Struct && len(s.fields) > 0 && !s.unmarshals {
			return fmt.Errorf("the body has null in place of a %s", t)
		}
	case s.Kind() == reflect.Struct && v.isObject():
		return p.checkStruct(t, s, v)
	case s.isCollection() && !s.unmarshals:
		return p.checkCollection(s, v)
	case s.isCollection() && shapeOf(s.Elem()).Kind() == reflect.Struct:
		// A collection with its own unmarshaler is judged only if it decodes as a plain one would.
		if err := p.checkCollection(s, v); err != nil && s.decodesPlainly(v) {
			return err
		}
	}
	return nil
}

func (p place) checkCollection(s *shape, v value) error {
	p.depth++
	count, seen := 0, map[string]value{}
	for key, item := range v.items() {
		if count++; s.Kind() == reflect.Array && count > s.Len() {
			return fmt.Errorf("the body has a list that is longer than %s", s.Type)
		}
		if v.isObject() {
			if earlier, ok := seen[key]; ok && earlier != item {
				return errTwice(key, key)
			}
			seen[key] = item
		}
		if err := p.check(s.Elem(), item); err != nil {
			return err
		}
	}
	return nil
}

func (p place) checkStruct(t reflect.Type, s *shape, object value) error {
	shared, extra, err := p.checkFields(s, object)
	if p.whole && extra && len(s.fields) > 0 {
		if w := wrapperOf(object); w != nil {
			if err := w.check(s, object); err != nil {
				return err
			}
		}
	}
	if style, ok := errors.AsType[*styleError](err); ok && s.unmarshals && !s.ignores(object, style.key) {
		err = nil
	}
	if shared || !p.whole || !p.isForeign(s, object, extra) {
		return err
	}
	names := make([]string, len(s.fields))
	for i, f := range s.fields {
		names[i] = f.name
	}
	what := "the body"
	if p.depth > 0 {
		what = "an element of the body"
	}
	foreign := fmt.Errorf("%s has none of the fields of %s (%s)", what, t, strings.Join(names, ", "))
	if err != nil {
		return fmt.Errorf("%w: %w", foreign, err)
	}
	return foreign
}

// isForeign judges an object that has no key for any of the struct's fields.
func (p place) isForeign(s *shape, object value, hasKeys bool) bool {
	switch {
	case !hasKeys:
		return p.depth == 0 && len(s.fields) > 0
	case s.unmarshals:
		return !object.isZero() && s.alike(object, "{}")
	}
	return len(s.fields) > 0
}

// checkFields matches an object's keys to a struct's fields. It also reports
// whether some key has a field, and whether some key has none.
func (p place) checkFields(s *shape, object value) (shared, extra bool, err error) {
	type entry struct {
		key string
		value
	}
	var few [24]entry // spares most structs an allocation
	filled := append(few[:0], make([]entry, len(s.fields))...)
	var unread []string
	for key, item := range object.items() {
		i := s.find(key)
		if i < 0 {
			if extra = true; !item.isZero() {
				unread = append(unread, key)
			}
			continue
		}
		shared = true
		earlier, name := filled[i], s.fields[i].name
		filled[i] = entry{key, item}
		// The exact key may replace one in another case, but objects and lists would be merged.
		replaces := key == name && earlier.key != name && item != "null" && !item.isObject() && !item.isList()
		switch {
		case err != nil:
		case earlier.value != "" && earlier.value != item && !replaces:
			err = errTwice(earlier.key, key)
		default:
			err = place{depth: p.depth + 1}.check(s.fields[i].typ, item)
		}
	}
	for i, f := range s.fields {
		if err != nil || filled[i].value != "" && filled[i].value != "null" {
			continue
		}
		for _, key := range unread {
			if plainName(key) == f.plain {
				return shared, extra, &styleError{key, f.name, s.Type}
			}
		}
	}
	return shared, extra, err
}

// maxKey is how many bytes of a producer's key an error shows.
const maxKey = 100

func errTwice(first, second string) error {
	if first == second {
		return fmt.Errorf("the body has the key %q twice, with different values", text.Clip(first, maxKey))
	}
	return fmt.Errorf("the body has both %q and %q, with different values for one field", first, second)
}

// A styleError is a key that is meant for a field, but is spelt in another style.
type styleError struct {
	key, field string
	in         reflect.Type
}

func (e *styleError) Error() string {
	return fmt.Sprintf("the body has the key %q where %s expects %q", text.Clip(e.key, maxKey), e.in, e.field)
}
