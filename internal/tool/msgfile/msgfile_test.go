package msgfile_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"golang.org/x/text/encoding/unicode"

	"github.com/sqskit/sqskit/internal/tool/msgfile"
)

func read(t *testing.T, file, groupBy string) (messages []msgfile.Message, bodies []string) {
	t.Helper()
	messages, err := msgfile.Read("f", strings.NewReader(file), groupBy)
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range messages {
		bodies = append(bodies, *m.MessageBody)
	}
	return messages, bodies
}

func TestFormsGiveTheSameBodies(t *testing.T) {
	const a, b = `{"id":9007199254740993,"n":1.50}`, `{"to":"<Zoë> a  b"}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(a + "\r\n" + b)
	if err != nil {
		t.Fatal(err)
	}
	for name, file := range map[string]string{
		"lines":       a + "\n" + b + "\n",
		"Windows":     "\ufeff" + a + "\r\n\r\n \t\r\n" + b,
		"UTF-16":      utf16,
		"array":       "[" + a + ", " + b + "]",
		"indented":    "{\r\n  \"id\": 9007199254740993,\r\n  \"n\": 1.50\r\n}\r\n" + b,
		"strings":     `"{\"id\":9007199254740993,\"n\":1.50}"` + "\n" + b,
		"typed event": `{"Records":[{"body":` + a + `},{"body":"{\"to\":\"<Zoë> a  b\"}"}]}`,
	} {
		if _, got := read(t, file, ""); !slices.Equal(got, []string{a, b}) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestLookalikesStayBodies(t *testing.T) {
	for _, file := range []string{
		`{"Records":[{"eventSource":"aws:s3","s3":{}}]}`,
		`{"Records":[],"day":"monday"}`,
		"[1,2]\n[3]",
		`["software.amazon.payloadoffloading.PayloadS3Pointer",{"s3Key":"k"}]`,
		`{"subject":"a","body":"b"}`,
		"null",
	} {
		if _, got := read(t, file, ""); strings.Join(got, "\n") != file {
			t.Errorf("%s gave %q", file, got)
		}
	}
}

func TestEventKeepsWhatASenderSets(t *testing.T) {
	messages, _ := read(t, `{"Records":[{"eventSource":"aws:sqs","body":" not JSON ",
		"attributes":{"MessageGroupId":"g","AWSTraceHeader":"Root=1","SentTimestamp":1},
		"messageAttributes":{"seal":{"dataType":"Binary","binaryValue":"aGk="},"n":{"dataType":"Number","stringValue":"7"}}}]}`, "")
	m := messages[0]
	got := []string{
		*m.MessageBody, aws.ToString(m.MessageGroupId), aws.ToString(m.MessageSystemAttributes["AWSTraceHeader"].StringValue),
		string(m.MessageAttributes["seal"].BinaryValue), aws.ToString(m.MessageAttributes["n"].StringValue),
	}
	if want := []string{" not JSON ", "g", "Root=1", "hi", "7"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestGroupBy(t *testing.T) {
	messages, _ := read(t, `[{"a":{"b":"x"}},{"a":{"b":9007199254740993}}]`, "a.b")
	if x, n := *messages[0].MessageGroupId, *messages[1].MessageGroupId; x != "x" || n != "9007199254740993" {
		t.Errorf("groups are %q and %q", x, n)
	}
}

func TestErrorsNamePlaceAndCause(t *testing.T) {
	for _, c := range []struct{ file, groupBy, want string }{
		{"{}\r\n\r\n{'a':1}\r\n", "", `f:3: not JSON: invalid character '\''`},
		{"{}\n{\"a\":1\n{}\n", "", "f:2: not JSON: invalid character '{' after object key:value pair, on line 3"},
		{"{}\n{\"a\":", "", "f:2: not JSON: the file ends"},
		{"{“a”:1}", "", "f:1: not JSON: invalid character U+201C"},
		{"{},\n{}", "", "f:1: text follows"},
		{"2024-01-02", "", "f:1: text follows"},
		{"{}\n\"caf\xe9\"", "", "f:2: the text is not UTF-8"},
		{strings.Repeat("[", 20_000), "", "exceeded max depth"},
		{"\n[\n{},\n\"" + strings.Repeat("x", 1<<20+1) + "\"]", "", "f:4: item 2: the message is 1048577 bytes"},
		{`"bell \u0007"`, "", "f:1: the message body has the character U+0007"},
		{`{"Records":[{"body":"a"},{"eventSource":"aws:sqs"}]}`, "", "f:1: record 2: it has no body"},
		{`{"Records":[{"body":"a","messageAttributes":{"n":{"dataType":"String"}}}]}`, "", `record 1: message attribute "n" has no value`},
		{"{\"g\":1}\n{}", "g", `f:2: the body has no field "g"`},
		{`{"Id":"1","MessageAttributes":{}}`, "", "f:1: it has no body"},
		{`{"Messages":[{"MessageId":"m","ReceiptHandle":"r"}]}`, "", "f:1: record 1: it has no body"},
		{`{"g":null}`, "g", "must be a string or a number"},
		{`{"g":"a b"}`, "g", "f:1: a group id must be"},
	} {
		if got, err := msgfile.Read("f", strings.NewReader(c.file), c.groupBy); got != nil || err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q: error = %v, want %s", c.file, err, c.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("{\"a\":1}\n[2]", "a")
	f.Add(`[{"Records":[{"body":"a"}]}, "b"]`, "")
	f.Fuzz(func(t *testing.T, file, groupBy string) {
		messages, _ := msgfile.Read("f", strings.NewReader(file), groupBy)
		for _, m := range messages {
			if aws.ToString(m.MessageBody) == "" {
				t.Error("a message has no body")
			}
		}
	})
}

func TestFormsOfAWSGiveTheSameMessage(t *testing.T) {
	const (
		upper    = `"MessageAttributes":{"n":{"DataType":"Number","StringValue":"7"}}`
		received = `{"MessageId":"m","ReceiptHandle":"r","Body":"{\"a\":1}","Attributes":{"MessageGroupId":"g"},` + upper + `}`
		entry    = `{"Id":"1","MessageBody":{"a": 1},"MessageGroupId":"g",` + upper + `}`
		record   = `{"body":"{\"a\":1}","attributes":{"MessageGroupId":"g"},"eventSource":"aws:sqs",
			"messageAttributes":{"n":{"dataType":"Number","stringValue":"7","binaryValue":"base64Str"}}}`
	)
	for _, file := range []string{
		received, `{"Messages":[` + received + `]}`, entry, "[" + entry + "]", `{"QueueUrl":"u","Entries":[` + entry + `]}`, record, `{"Records":[` + record + `]}`,
	} {
		got, err := msgfile.Options{Attributes: map[string]string{"n": "8", "tenant": "north"}}.Read("f", strings.NewReader(file))
		if err != nil || len(got.Messages) != 1 {
			t.Fatalf("%s: %+v, %v", file, got, err)
		}
		m := got.Messages[0]
		parts := []string{*m.MessageBody, aws.ToString(m.MessageGroupId), *m.MessageAttributes["n"].StringValue, *m.MessageAttributes["tenant"].StringValue}
		if want := []string{`{"a":1}`, "g", "7", "north"}; !slices.Equal(parts, want) {
			t.Errorf("%s: got %q", file, parts)
		}
	}
}

func TestTwoReadingsGetANoteAndAChoice(t *testing.T) {
	for _, c := range []struct {
		file, note string
		whole      bool
	}{
		{`{"body":"hi"}`, "f:1 is sent whole, as a body; if it is a message from SQS, add --as messages", true},
		{`{"Id":"m","Body":"hi"}`, "--as messages", true},
		{`[{"Body":"hi"}]`, "--as messages", true},
		{`[{"ReceiptHandle":"r","Body":"hi"}]`, "f:1 is read as a list of messages", false},
		{`{"messageBody":"hi","to":"Ann"}`, "--as messages", true},
		{`{"messages":[{"body":"hi"}]}`, "--as messages", true},
		{`{"MessageBody":"hi","MessageAttributes":{},"note":1}`, "--as bodies", false},
		{`{"MessageBody":"hi"}`, "f:1 is read as a SendMessageBatch entry; to send it whole, as a body, add --as bodies", false},
	} {
		for as, whole := range map[msgfile.Reading]bool{"": c.whole, msgfile.Bodies: true, msgfile.Messages: false} {
			got, err := msgfile.Options{As: as}.Read("f", strings.NewReader(c.file+"\n"+c.file))
			if err != nil {
				t.Fatal(err)
			}
			noted := len(got.Notes) == 1 && strings.Contains(got.Notes[0], c.note)
			if body := *got.Messages[1].MessageBody; body != map[bool]string{true: c.file, false: "hi"}[whole] || noted != (as == "") {
				t.Errorf("%s as %q: body %s, notes %q", c.file, as, body, got.Notes)
			}
		}
	}
}

func TestJoinedArraysGetANote(t *testing.T) {
	const pointer = `["software.amazon.payloadoffloading.PayloadS3Pointer",{}]`
	for _, c := range []struct {
		file            string
		as              msgfile.Reading
		messages, notes int
	}{
		{"[{\"id\":1},{\"id\":2}]\n[{\"id\":3}]", "", 2, 1},
		{"[1,2]\n[3]", msgfile.Bodies, 2, 0},
		{"[[1,2],[3],[4]]", "", 3, 0},
		{pointer + "\n" + pointer, "", 2, 0},
	} {
		got, err := msgfile.Options{As: c.as}.Read("f", strings.NewReader(c.file))
		if err != nil || len(got.Messages) != c.messages || len(got.Notes) != c.notes {
			t.Errorf("%s as %q: %d messages, notes %q, %v", c.file, c.as, len(got.Messages), got.Notes, err)
		}
	}
}
