package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"unicode/utf8"
)

// SaveResult returns r as JSON, or an error if [LoadResult] would not give it
// back. Three changes are allowed: unexported fields are gone, so are those
// tagged "-", and a value in an untyped field comes back untyped.
func SaveResult[R any](r R) (json.RawMessage, error) {
	data, err := save[R](&r) // through a pointer, so that marshalers with pointer receivers count
	if err != nil {
		// A type whose pointer marshals, but cannot unmarshal, may survive by its fields.
		if plain, plainErr := save[R](r); plainErr == nil {
			return plain, nil
		}
		return nil, fmt.Errorf("%s does not survive its own JSON: %w", reflect.TypeFor[R](), err)
	}
	return data, nil
}

// save encodes form, which is an R or a pointer to one, and checks the outcome.
func save[R, F any](form F) (json.RawMessage, error) {
	data, err := json.Marshal(form)
	if err != nil {
		return nil, err
	}
	if err := checkSaved(reflect.ValueOf(form), true); err != nil {
		return nil, err
	}
	_, err = LoadResult[R](data)
	return data, err
}

// checkSaved looks for a part of v that its JSON leaves out or alters. v has
// been encoded, so it has no cycle. typed is false inside an interface.
func checkSaved(v reflect.Value, typed bool) error {
	if !v.IsValid() || v.IsZero() {
		return nil
	}
	switch v.Kind() {
	case reflect.Pointer:
		return checkSaved(v.Elem(), typed)
	case reflect.Interface:
		if t := v.Elem().Type(); t.Implements(reflect.TypeFor[error]()) && !shapeOf(t).marshals {
			return fmt.Errorf("an error value (%s) cannot be stored", t)
		}
		return checkSaved(v.Elem(), false)
	}
	s := shapeOf(v.Type())
	if m := marshalerOf(s, v); m != nil {
		return checkMarshaler(s, v, m, typed)
	}
	switch v.Kind() {
	case reflect.String:
		if !utf8.ValidString(v.String()) {
			return errors.New("a string is not valid UTF-8; use []byte")
		}
	case reflect.Struct:
		return checkSavedStruct(s, v, typed)
	case reflect.Map:
		for key, item := range v.Seq2() {
			if err := errors.Join(checkSaved(key, typed), checkSaved(item, typed)); err != nil {
				return err
			}
		}
	case reflect.Slice, reflect.Array:
		if s.Elem() == reflect.TypeFor[byte]() {
			return nil
		}
		for _, item := range v.Seq2() {
			if err := checkSaved(item, typed); err != nil {
				return err
			}
		}
	}
	return nil
}

// bookkeeping lists packages whose opaque structs hold nothing of a result:
// locks, and the ResultMetadata in every output of the AWS SDK.
var bookkeeping = []string{"sync", "github.com/aws/smithy-go/middleware"}

func checkSavedStruct(s *shape, v reflect.Value, typed bool) error {
	if len(s.fields) == 0 && len(s.hidden) == 0 && !slices.Contains(bookkeeping, s.PkgPath()) {
		for f, item := range v.Fields() {
			if f.Tag.Get("json") == "-" || item.IsZero() {
				continue
			}
			if !f.Anonymous {
				return fmt.Errorf("%s has no exported fields", s.Type)
			}
			if err := checkSaved(item, typed); err != nil {
				return err
			}
		}
	}
	for _, f := range s.hidden {
		if item := f.in(v); item.IsValid() && !item.IsZero() {
			return fmt.Errorf("%s has two fields named %q", s.Type, f.name)
		}
	}
	for _, f := range s.fields {
		if err := checkSaved(f.in(v), typed); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
	}
	return nil
}

// in returns the field of v, or the zero Value if it is behind a nil pointer.
func (f field) in(v reflect.Value) reflect.Value {
	item, _ := v.FieldByIndexErr(f.index)
	return item
}

// marshalerOf returns v, or its address, if encoding/json calls a method of that. Otherwise it returns nil.
func marshalerOf(s *shape, v reflect.Value) any {
	if v.CanAddr() && v.Kind() != reflect.Pointer {
		v = v.Addr()
	}
	if !s.marshals || !v.CanInterface() || !marshals(v.Type()) {
		return nil
	}
	return v.Interface()
}

// checkMarshaler accepts a value that comes back equal, or encodes the same again.
func checkMarshaler(s *shape, v reflect.Value, marshaler any, typed bool) error {
	data, err := json.Marshal(marshaler)
	if err != nil {
		return err
	}
	if err := checkPromoted(s, v, data); err != nil || !typed {
		return err
	}
	if back, ok := s.try(value(data)); ok {
		again, _ := json.Marshal(back) // after an error it differs from data
		if bytes.Equal(data, again) || reflect.DeepEqual(reflect.ValueOf(back).Elem().Interface(), v.Interface()) {
			return nil
		}
	}
	return fmt.Errorf("%s does not read back what its marshaler writes", s.Type)
}

// checkPromoted refuses a struct that is encoded as one embedded field, such as
// a time.Time, because it inherits that field's marshaler.
func checkPromoted(s *shape, v reflect.Value, data []byte) error {
	if s.Kind() != reflect.Struct {
		return nil
	}
	for embedded, item := range v.Fields() {
		if !embedded.Anonymous {
			continue
		}
		m := marshalerOf(shapeOf(embedded.Type), item)
		if alone, _ := json.Marshal(m); m == nil || !bytes.Equal(alone, data) {
			continue
		}
		for _, f := range s.fields {
			if other := f.in(v); f.index[0] != embedded.Index[0] && other.IsValid() && !other.IsZero() {
				return fmt.Errorf("%s inherits the marshaler of %s, which leaves out %q", s.Type, embedded.Type, f.name)
			}
		}
	}
	return nil
}
