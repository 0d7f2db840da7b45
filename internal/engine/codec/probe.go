package codec

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
)

// A type with its own UnmarshalJSON may read any keys, whatever its fields are
// called. The functions here find out which by trying it. They run only for
// input that already looks wrong, and for results.

// newDecoder keeps large integers exact in untyped fields.
func newDecoder(text string) *json.Decoder {
	dec := json.NewDecoder(strings.NewReader(text))
	dec.UseNumber()
	return dec
}

// try decodes v into a new value of the type, and returns a pointer to it.
// The type's code may panic on input that no producer sends; that is a refusal.
func (s *shape) try(v value) (pointer any, ok bool) {
	defer func() { _ = recover() }()
	pointer = reflect.New(s.Type).Interface()
	return pointer, newDecoder(string(v)).Decode(pointer) == nil
}

// alike reports whether a and b decode to equal values.
func (s *shape) alike(a, b value) bool {
	x, okX := s.try(a)
	y, okY := s.try(b)
	return okX && okY && reflect.DeepEqual(x, y)
}

// ignores reports whether v decodes the same once the key has another name.
func (s *shape) ignores(v value, key string) bool {
	quoted := strconv.Quote(key)
	renamed := strings.NewReplacer(quoted+":", `"?":`, quoted+" ", `"?" `).Replace(string(v))
	return renamed != string(v) && s.alike(v, value(renamed))
}

// decodesPlainly reports whether a collection's unmarshaler gives, for v, what
// encoding/json would give without it.
func (s *shape) decodesPlainly(v value) bool {
	var plain reflect.Type
	switch s.Kind() {
	case reflect.Map:
		plain = reflect.MapOf(s.Key(), s.Elem())
	case reflect.Array:
		plain = reflect.ArrayOf(s.Len(), s.Elem())
	default:
		plain = reflect.SliceOf(s.Elem())
	}
	x, okX := s.try(v)
	y, okY := shapeOf(plain).try(v)
	return okX && okY && reflect.DeepEqual(reflect.ValueOf(x).Elem().Convert(plain).Interface(), reflect.ValueOf(y).Elem().Interface())
}
