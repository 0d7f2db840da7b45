package codec

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// maxDepth is how many levels of JSON are checked against a type. Each level
// is read again, so this bounds the work for a recursive type.
const maxDepth = 100

// A shape is how encoding/json sees a Go type, with its pointers taken off.
type shape struct {
	reflect.Type
	marshals   bool    // it has MarshalJSON or MarshalText
	unmarshals bool    // it has UnmarshalJSON or UnmarshalText
	fields     []field // a struct's fields in JSON
	hidden     []field // the fields that lose their JSON name to another
}

type field struct {
	name   string
	plain  string // plainName(name)
	tagged bool
	index  []int
	typ    reflect.Type
}

var shapes sync.Map // from reflect.Type to *shape

func shapeOf(t reflect.Type) *shape {
	if s, ok := shapes.Load(t); ok {
		return s.(*shape)
	}
	s := &shape{Type: deref(t)}
	p := reflect.PointerTo(s.Type)
	s.marshals = marshals(p)
	s.unmarshals = p.Implements(reflect.TypeFor[json.Unmarshaler]()) || p.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
	if s.Kind() == reflect.Struct {
		all := listFields(s.Type, nil, nil)
		for _, f := range all {
			if slices.ContainsFunc(all, f.yieldsTo) {
				s.hidden = append(s.hidden, f)
			} else {
				s.fields = append(s.fields, f)
			}
		}
	}
	shapes.Store(t, s)
	return s
}

func marshals(t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

func deref(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

// listFields lists the fields of t and of the structs that it embeds.
func listFields(t reflect.Type, index []int, parents []reflect.Type) (fields []field) {
	if slices.Contains(parents, t) {
		return nil
	}
	for f := range t.Fields() {
		tag := f.Tag.Get("json")
		name, _, _ := strings.Cut(tag, ",")
		embedded := f.Anonymous && deref(f.Type).Kind() == reflect.Struct
		switch at := slices.Concat(index, f.Index); {
		case tag == "-":
		case embedded && name == "":
			fields = append(fields, listFields(deref(f.Type), at, append(parents, t))...)
		case embedded || f.IsExported():
			key := cmp.Or(name, f.Name)
			fields = append(fields, field{name: key, plain: plainName(key), tagged: name != "", index: at, typ: f.Type})
		}
	}
	return fields
}

// yieldsTo is encoding/json's rule for two fields of one name: the shallower
// wins, then the tagged one, and in a tie both lose.
func (f field) yieldsTo(other field) bool {
	if f.name != other.name || slices.Equal(f.index, other.index) {
		return false
	}
	return len(other.index) < len(f.index) || len(other.index) == len(f.index) && (other.tagged || !f.tagged)
}

// find returns the index of the field that encoding/json fills from a key, or -1.
func (s *shape) find(key string) int {
	for i := range s.fields {
		if s.fields[i].name == key {
			return i
		}
	}
	for i := range s.fields {
		if strings.EqualFold(s.fields[i].name, key) {
			return i
		}
	}
	return -1
}

func (s *shape) has(key string) bool { return s.find(key) >= 0 }

func (s *shape) isCollection() bool {
	return s.Kind() == reflect.Slice || s.Kind() == reflect.Array || s.Kind() == reflect.Map
}

// isText reports whether t takes a body as it is, not as JSON.
func isText(t reflect.Type) bool {
	return !shapeOf(t).unmarshals && (t.Kind() == reflect.String || t.Kind() == reflect.Slice && t.Elem() == reflect.TypeFor[byte]())
}
