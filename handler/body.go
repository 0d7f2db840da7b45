package handler

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A bodyType is what decoding needs to know about T.
type bodyType struct {
	text   bool     // T is a string or []byte
	fields []string // T's JSON names, if it is a struct that encoding/json fills in
}

func bodyTypeOf[T any]() bodyType {
	t := reflect.TypeFor[T]()
	inner := deref(t)
	if p := reflect.PointerTo(inner); p.Implements(reflect.TypeFor[json.Unmarshaler]()) || p.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return bodyType{}
	}
	if inner.Kind() != reflect.Struct {
		return bodyType{text: t.Kind() == reflect.String || t.Kind() == reflect.Slice && t.Elem() == reflect.TypeFor[byte]()}
	}
	var fields []string
	for _, f := range reflect.VisibleFields(inner) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		promotes := f.Anonymous && name == "" && deref(f.Type).Kind() == reflect.Struct
		if f.IsExported() && !promotes && f.Tag.Get("json") != "-" {
			fields = append(fields, cmp.Or(name, f.Name))
		}
	}
	return bodyType{fields: fields}
}

func deref(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

func (b bodyType) has(field string) bool {
	return slices.ContainsFunc(b.fields, func(f string) bool { return strings.EqualFold(f, field) })
}

// isSNSEnvelope reports whether the function asked for the envelope itself.
func (b bodyType) isSNSEnvelope() bool { return b.has("TopicArn") && b.has("Message") }

// decodeBody is the default for Config.Decode. It refuses the bodies that
// encoding/json would turn into a zero value without a word.
func decodeBody[T any](b bodyType, body []byte) (v T, err error) {
	value := reflect.ValueOf(&v).Elem()
	if b.text {
		value.Set(reflect.ValueOf(body).Convert(value.Type()))
		return v, nil
	}

	dec := json.NewDecoder(bytes.NewReader(body))
	dec.UseNumber() // keeps large integers exact in untyped fields
	if err := dec.Decode(&v); err != nil {
		return v, fmt.Errorf("the body does not decode as JSON into %s: %w", value.Type(), err)
	}
	switch {
	case len(bytes.TrimSpace(body[dec.InputOffset():])) > 0:
		return v, errors.New("the body has more text after its JSON value")
	case string(bytes.TrimSpace(body)) == "null":
		return v, errors.New("the body is null")
	case len(b.fields) > 0 && reflect.Indirect(value).IsZero() && !b.sharesField(body):
		return v, fmt.Errorf("the body has none of the fields of %s (%s)", value.Type(), strings.Join(b.fields, ", "))
	}
	return v, nil
}

func (b bodyType) sharesField(body []byte) bool {
	var object map[string]json.RawMessage
	if json.Unmarshal(body, &object) != nil {
		return false
	}
	for name := range object {
		if b.has(name) {
			return true
		}
	}
	return false
}

// validate calls the Validate method of T or *T, if there is one.
func validate[T any](v *T) error {
	type validator interface{ Validate() error }
	if x, ok := any(v).(validator); ok {
		return x.Validate()
	}
	if x, ok := any(*v).(validator); ok {
		return x.Validate()
	}
	return nil
}
