package mapping

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-lambda-go/events"
)

// A matcher tests a JSON value, which is nil for a field that is not there.
type matcher func(json.RawMessage) bool

type object = map[string]json.RawMessage

// Filter returns a [Mapping.Keep] for the patterns of a FilterCriteria, or nil for none:
// https://docs.aws.amazon.com/lambda/latest/dg/with-sqs-filtering.html
func Filter(patterns []string) (func(events.SQSMessage) bool, error) {
	var filters []func(record json.RawMessage, jsonBody bool) bool
	for _, pattern := range patterns {
		matches, err := compile(json.RawMessage(pattern))
		if err != nil {
			return nil, fmt.Errorf("the filter %.200s: %w", pattern, err)
		}
		body := as[object](json.RawMessage(pattern))["body"]
		filters = append(filters, func(record json.RawMessage, jsonBody bool) bool {
			return (body == nil || isObject(body) == jsonBody) && matches(record) // a body in the other format is dropped
		})
	}
	if len(filters) == 0 {
		return nil, nil
	}
	return func(m events.SQSMessage) bool {
		record, _ := json.Marshal(m) // strings and bytes always encode
		jsonBody := as[object](json.RawMessage(m.Body)) != nil
		if jsonBody {
			fields := as[object](record)
			fields["body"] = json.RawMessage(m.Body)
			record, _ = json.Marshal(fields) // each part is JSON
		}
		return slices.ContainsFunc(filters, func(passes func(json.RawMessage, bool) bool) bool { return passes(record, jsonBody) })
	}, nil
}

// as returns the zero value for JSON of another type.
func as[T any](raw json.RawMessage) (value T) {
	_ = json.Unmarshal(raw, &value)
	return value
}

func isObject(raw json.RawMessage) bool { return len(raw) > 0 && raw[0] == '{' }

// items returns what a value stands for: an array for each of its items.
func items(raw json.RawMessage) (all []json.RawMessage) {
	if len(raw) == 0 || raw[0] != '[' {
		return []json.RawMessage{raw}
	}
	for _, item := range as[[]json.RawMessage](raw) {
		all = append(all, items(item)...)
	}
	if len(all) == 0 { // an empty array is as no field
		return []json.RawMessage{nil}
	}
	return all
}

// compile reads a pattern for an object, all of whose fields must match.
func compile(pattern json.RawMessage) (matcher, error) {
	fields := as[object](pattern)
	if len(fields) == 0 {
		return nil, errors.New("a pattern must be a JSON object with a field")
	}
	tests := map[string]matcher{}
	for name, rule := range fields {
		var err error
		switch {
		case name == "$or":
			tests[name], err = anyOf(rule, compile)
		case isObject(rule):
			tests[name], err = compile(rule)
		case rule[0] == '[':
			tests[name], err = anyOf(rule, compileLeaf)
		default:
			err = fmt.Errorf("%s must have a list of values, as in [%.60s]", name, rule)
		}
		if err != nil {
			return nil, err
		}
	}
	return func(value json.RawMessage) bool {
		fields := as[object](value)
		for name, test := range tests {
			if name == "$or" && !test(value) || name != "$or" && !slices.ContainsFunc(items(fields[name]), test) {
				return false
			}
		}
		return true
	}, nil
}

// anyOf compiles a list of rules, of which one must match.
func anyOf(list json.RawMessage, compile func(json.RawMessage) (matcher, error)) (matcher, error) {
	var tests []matcher
	for _, rule := range as[[]json.RawMessage](list) {
		test, err := compile(rule)
		if err != nil {
			return nil, err
		}
		tests = append(tests, test)
	}
	if len(tests) == 0 {
		return nil, fmt.Errorf("%.60s must be a list that is not empty", list)
	}
	return func(value json.RawMessage) bool {
		return slices.ContainsFunc(tests, func(test matcher) bool { return test(value) })
	}, nil
}
