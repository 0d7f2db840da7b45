package sam

import (
	"fmt"
	"strings"
	"testing"
)

const context = `Outputs:
  X: %s
Parameters:
  Stage: {Type: String, Default: dev}
  Zones: {Type: CommaDelimitedList, Default: "a, b"}
  None: {Type: String}
  Stored: {Type: "AWS::SSM::Parameter::Value<String>", Default: /path}
Mappings: {M: {dev: {N: 7}}}
Conditions:
  Dev: !Equals [!Ref Stage, dev]
  Unsure: !Equals [!Ref None, x]
  Either: !Or [!Condition Unsure, !Condition Dev]
  Both: !And [!Condition Unsure, !Condition Dev]
  Prod: {"Fn::Not": [{Condition: Dev}]}
  Loop: !Not [!Condition Loop]
Resources:
  Q: {Type: AWS::SQS::Queue}
  Selfish: {Type: AWS::SQS::Queue, Properties: {QueueName: !GetAtt Selfish.QueueName}}
  Off: {Type: AWS::SQS::Queue, Condition: Prod}
  Topic: {Type: AWS::SNS::Topic}
  Stream: {Type: AWS::Kinesis::Stream}
`

func TestIntrinsics(t *testing.T) {
	for expr, want := range map[string]string{
		`!Sub "${Stage}-${Q.QueueName}-${!Kept}-${AWS::Region}"`: `"dev-Q-${Kept}-cn-north-1"`,
		`!Sub ["${a}/${Stage}", {a: !Ref AWS::StackName}]`:       `"local/dev"`,
		`!Ref Q`:                                     `"https://sqs.cn-north-1.amazonaws.com.cn/000000000000/Q"`,
		`!Ref Topic`:                                 `"arn:aws-cn:sns:cn-north-1:000000000000:Topic"`,
		`!GetAtt [Selfish, QueueName]`:               `"Selfish"`,
		`!Join ["+", !Ref Zones]`:                    `"a+b"`,
		`!Select [1, !Split [":", "a:b:c"]]`:         `"b"`,
		`!Select [0, [a, !Ref None]]`:                `"a"`,
		`!FindInMap [M, !Ref Stage, N]`:              `7`,
		`!If [Either, yes, !Ref None]`:               `"yes"`,
		`[1, !If [Prod, 2, !Ref AWS::NoValue]]`:      `[1]`,
		`{a: !Ref AWS::NoValue, b: "007"}`:           `{"b":"007"}`,
		`!ToJsonString {a: !Ref Stage}`:              `"{\"a\":\"dev\"}"`,
		`!FindInMap [M, prod, N, {DefaultValue: 1}]`: `1`,

		`!FindInMap [M, prod, N]`:         "t:2: Mappings has no M.prod.N",
		`!If [Both, a, b]`:                "t:11: parameter None has no default, and was given no value",
		`!If [Loop, a, b]`:                "t:15: condition Loop depends on itself",
		`!If [Nope, a, b]`:                `t:2: expected the name of a condition, found "Nope"`,
		`!Ref Stored`:                     "t:2: parameter Stored is read from Parameter Store at deployment, and was given no value",
		`!Ref Off`:                        "t:2: Off is not created, because its condition is false",
		`!Ref Typo`:                       "t:2: Typo is not a parameter or a resource of this template",
		`!GetAtt Stream.Arn`:              "t:2: Stream.Arn (AWS::Kinesis::Stream) is known only after deployment",
		`!Select [2, !Ref Zones]`:         `t:2: expected an index below 2, found "2"`,
		`!Sub "${Stage"`:                  "t:2: Fn::Sub has a ${ with no }",
		`!Sub "${Zones}"`:                 "t:2: expected text, found a list",
		`!Sub "{{resolve:ssm:${Stage}}}"`: "t:2: a dynamic reference is looked up in AWS at deployment",
		`!Join [a]`:                       "t:2: Fn::Join cannot take 1 arguments",
		`!GetAZs ""`:                      "t:2: Fn::GetAZs is not supported",
	} {
		tpl, err := Parse("t", fmt.Appendf(nil, context, expr), Options{Region: "cn-north-1"})
		if err != nil {
			t.Fatalf("%s: %v", expr, err)
		}
		got, err := tpl.Outputs.Get("X").JSON()
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s\n got %s\nwant %s", expr, got, want)
		}
	}
}

func TestSavedForms(t *testing.T) {
	const (
		inYAML = "Resources:\n  Q:\n    Type: AWS::SQS::Queue\n    Properties:\n      Note: a/b 😀\n      VisibilityTimeout: 45\n"
		inJSON = "{\n\t\"Resources\": {\"Q\": {\n\t\t\"Type\":\"AWS::SQS::Queue\",\n\t\t\"Properties\"\n: {\"Note\": \"a\\/b \\ud83d\\ude00\", \"VisibilityTimeout\":45}}}\n}\n"
	)
	for name, src := range map[string]string{
		"YAML":                   inYAML,
		"YAML with BOM and CRLF": "\ufeff" + strings.ReplaceAll(inYAML, "\n", "\r\n"),
		"YAML between markers":   "---\n" + inYAML + "---\n",
		"JSON":                   inJSON,
		"JSON with BOM and CRLF": "\ufeff" + strings.ReplaceAll(inJSON, "\n", "\r\n"),
	} {
		tpl, err := Parse("t", []byte(src), Options{})
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		res := tpl.Resources[0]
		if got, err := res.Properties.JSON(); got != `{"Note":"a/b 😀","VisibilityTimeout":45}` || res.Pos.Line < 2 || res.Pos.Line > 3 {
			t.Errorf("%s: %s at %s, %v", name, got, res.Pos, err)
		}
	}
}

func TestRefused(t *testing.T) {
	aliases, doubling := "a0: &a0 [x, x]\n", "x"
	for i := range 40 {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for range 20 {
		doubling = `!Sub ["${a}${a}${a}${a}", {a: ` + doubling + `}]`
	}
	repeated := `f: &f "` + strings.Repeat("${!}", 100_000) + "\"\nOutputs: [" + strings.Repeat("{Fn::Sub: *f},", 10_000) + "]"
	const resources = "Resources: {Q: {Type: AWS::SQS::Queue}}\n"
	for src, want := range map[string]string{
		"":                                 "t: not a template",
		"a:\n  b: 1\n\tc: 2":               "line 3 has a tab",
		"a: [":                             "not valid YAML or JSON: line 1",
		resources + resources:              `t:2: "Resources" is already set on line 1`,
		resources + "---\n" + resources:    "t:3: a second YAML document",
		strings.Repeat("#", maxBytes+1):    "larger than 1 MiB",
		aliases:                            "once aliases are expanded",
		resources + repeated:               "16 MiB of text",
		"a: &a [*a]":                       "an alias contains itself",
		resources + "Outputs: " + doubling: "16 MiB of text",
		strings.Repeat("[", 200) + strings.Repeat("]", 200):                                                                "nested more than 100 deep",
		resources + "Mappings: {a: {b: {c: [!FindInMap [a, b, c], !FindInMap [a, b, c]]}}}\nOutputs: !FindInMap [a, b, c]": "resolves to more than",
	} {
		if _, err := Parse("t", []byte(src), Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: %v, want %q", src, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(fmt.Appendf(nil, context, `!Sub ["${a}", {a: !If [Both, !Ref Q, !Select [0, !Ref Zones]]}]`))
	f.Add([]byte(withRole))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := Parse("t", data, Options{}); err != nil && !strings.HasPrefix(err.Error(), "t:") {
			t.Errorf("the error has no place: %v", err)
		}
	})
}
