package sam

import (
	"cmp"
	"slices"
)

// Table is a DynamoDB table.
type Table struct {
	ID        string // the logical id
	Pos       Pos
	Name, ARN string

	Key     Field[Key]
	Indexes Field[[]Index] // global secondary indexes
	TTL     Field[string]  // the attribute; "" if TTL is off
	Global  bool           // it has a replica in another Region
}

// Key is a key schema. Range is zero if there is no sort key.
type Key struct{ Hash, Range Attribute }

// Attribute is a key attribute. Type is S, N or B.
type Attribute struct{ Name, Type string }

// Index is a global secondary index.
type Index struct {
	Name       string
	Key        Key
	Projection string // KEYS_ONLY, INCLUDE or ALL
	Status     string // of a deployed index, such as CREATING or ACTIVE
}

// Table returns the table that has this logical id, name or ARN, or nil.
func (t *Template) Table(ref string) *Table {
	return first(t.Tables, func(tb *Table) bool { return ref == tb.Name || ref == tb.ARN || ref == tb.ID })
}

func readTable(res Resource) *Table {
	props, name := res.Properties, res.name()
	t := &Table{ID: res.path(), Pos: res.Pos, Name: name, ARN: res.arn()}

	t.Global = len(props.Get("Replicas").List()) > 1 // the list includes the table's own Region

	ttl := props.Get("TimeToLiveSpecification")
	t.TTL = textField(ttl.Get("AttributeName"), "")
	if on := boolField(ttl.Get("Enabled"), false); !on.Value {
		t.TTL = Field[string]{Err: on.Err, Pos: on.Pos}
	}

	if res.Type == typeSimpleTable {
		key := props.Get("PrimaryKey")
		name, typ := textField(key.Get("Name"), "id"), textField(key.Get("Type"), "String")
		hash := Attribute{name.Value, map[string]string{"String": "S", "Number": "N", "Binary": "B"}[typ.Value]}
		t.Key = Field[Key]{Key{Hash: hash}, cmp.Or(name.Err, typ.Err), key.Pos}
		return t
	}
	definitions := props.Get("AttributeDefinitions").List()
	t.Key = readKey(props.Get("KeySchema"), definitions)
	t.Indexes.Pos = props.Get("GlobalSecondaryIndexes").Pos
	for _, index := range props.Get("GlobalSecondaryIndexes").List() {
		name, key := textField(index.Get("IndexName"), ""), readKey(index.Get("KeySchema"), definitions)
		projection := index.Get("Projection", "ProjectionType").text
		t.Indexes.Value = append(t.Indexes.Value, Index{Name: name.Value, Key: key.Value, Projection: projection})
		t.Indexes.Err = cmp.Or(t.Indexes.Err, name.Err, key.Err)
	}
	return t
}

// readReplicas finds the replicas that the CDK adds to a plain table.
func (t *Template) readReplicas() {
	for _, res := range t.OfType("Custom::DynamoDBReplica") {
		if table := t.Table(res.Properties.Get("TableName").text); table != nil {
			table.Global = true
		}
	}
}

func readKey(schema Value, definitions []Value) Field[Key] {
	key := Field[Key]{Pos: schema.Pos}
	if schema.kind != list {
		key.Err = schema.failed("a KeySchema").err
	}
	for _, element := range schema.items {
		name, role := textField(element.Get("AttributeName"), ""), textField(element.Get("KeyType"), "")
		typ := Field[string]{Err: &Error{element.Pos, "AttributeDefinitions lacks " + name.Value}}
		if i := slices.IndexFunc(definitions, func(d Value) bool { return d.Get("AttributeName").text == name.Value }); i >= 0 {
			typ = textField(definitions[i].Get("AttributeType"), "")
		}
		key.Err = cmp.Or(key.Err, name.Err, role.Err, typ.Err)
		if role.Value == "RANGE" {
			key.Value.Range = Attribute{name.Value, typ.Value}
		} else {
			key.Value.Hash = Attribute{name.Value, typ.Value}
		}
	}
	return key
}
