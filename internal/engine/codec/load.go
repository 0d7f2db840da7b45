package codec

import (
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"strconv"

	"github.com/sqskit/sqskit/internal/text"
)

// LoadResult decodes a stored result. It returns an error if R has no place
// for some of the data, as after a field was renamed. A field that was added
// is zero, and so is the whole result if null is stored.
func LoadResult[R any](stored json.RawMessage) (R, error) {
	var r, zero R
	v := parse(string(stored))
	if v == "null" {
		return zero, nil
	}
	err := newDecoder(string(stored)).Decode(&r)
	if err == nil {
		err = checkLoaded(reflect.TypeFor[R](), v, 0)
	}
	if err != nil {
		return zero, err
	}
	return r, nil
}

// checkLoaded looks for data in v that decoding it into t drops or alters.
func checkLoaded(t reflect.Type, v value, depth int) error {
	if depth > maxDepth || v.isZero() {
		return nil
	}
	switch s := shapeOf(t); {
	case s.Kind() == reflect.Struct && v.isObject():
		return checkLoadedStruct(s, v, depth)
	case s.unmarshals:
	case s.isCollection():
		count := 0
		for _, item := range v.items() {
			if count++; s.Kind() == reflect.Array && count > s.Len() && !item.isZero() {
				return fmt.Errorf("a stored list is longer than %s", s.Type)
			}
			if err := checkLoaded(s.Elem(), item, depth+1); err != nil {
				return err
			}
		}
	case (s.Kind() == reflect.Float32 || s.Kind() == reflect.Float64) && !s.marshals:
		if !fitsFloat(v.text(), s.Bits()) {
			return fmt.Errorf("a stored number has more digits than %s holds", s.Type)
		}
	}
	return nil
}

func checkLoadedStruct(s *shape, object value, depth int) error {
	var again value // what the decoded value encodes as, if the type's own methods choose the keys
	if s.marshals || s.unmarshals {
		decoded, _ := s.try(object)
		data, _ := json.Marshal(decoded) // after an error, no key counts as written
		again = value(data)
	}
	for key, item := range object.items() {
		i := s.find(key)
		switch {
		case item.isZero():
		case i >= 0 && !s.unmarshals:
			if err := checkLoaded(s.fields[i].typ, item, depth+1); err != nil {
				return err
			}
		case again.get(key).isZero() && (!s.unmarshals || s.ignores(object, key)):
			return fmt.Errorf("%s has no field for the stored %q", s.Type, text.Clip(key, maxKey))
		}
	}
	return nil
}

// fitsFloat reports whether a number is the same after it was held in a float.
func fitsFloat(number string, bits int) bool {
	f, _ := strconv.ParseFloat(number, bits) // decoding has refused what is out of range
	held := strconv.FormatFloat(f, 'f', -1, bits)
	if held == number {
		return true
	}
	a, okA := new(big.Rat).SetString(number)
	b, okB := new(big.Rat).SetString(held)
	return okA && okB && a.Cmp(b) == 0
}
