package sam

import (
	"bytes"
	"encoding/json"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// jsonReader turns JSON into YAML's nodes. The YAML parser cannot do it: it
// refuses some JSON, such as an emoji written as two \u escapes.
type jsonReader struct {
	data   []byte
	dec    *json.Decoder
	offset int64
	line   int
}

// readJSON reads valid JSON.
func readJSON(data []byte) *yaml.Node {
	r := jsonReader{data: data, dec: json.NewDecoder(bytes.NewReader(data)), line: 1}
	r.dec.UseNumber()
	return r.node()
}

func (r *jsonReader) node() *yaml.Node {
	token, _ := r.dec.Token() // the JSON is valid
	r.line += bytes.Count(r.data[r.offset:r.dec.InputOffset()], []byte("\n"))
	r.offset = r.dec.InputOffset()

	n := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line, Value: fmt.Sprint(token)}
	switch token.(type) {
	case nil:
		n.Tag = "!!null"
	case bool:
		n.Tag = "!!bool"
	case json.Number:
		n.Tag = "!!float"
	case json.Delim:
		if n.Kind = yaml.SequenceNode; token == json.Delim('{') {
			n.Kind = yaml.MappingNode
		}
		for r.dec.More() {
			n.Content = append(n.Content, r.node())
		}
		_, _ = r.dec.Token() // the closing bracket
	}
	return n
}
