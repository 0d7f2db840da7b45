package sam

import (
	"os"
	"path/filepath"
	"testing"
)

func TestNestedStackIsUnreadUnlessItOnlyWatches(t *testing.T) {
	const (
		alarm = "Resources:\n  A: {Type: AWS::CloudWatch::Alarm}\n"
		app   = "{Type: AWS::Serverless::Application, Properties: {Location: inner.yaml}}"
	)
	for _, tc := range []struct {
		name, resource, inner string
		unread                int
	}{
		{"an application of alarms", app, alarm, 0},
		{"a stack of alarms", "{Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: ./inner.yaml}}", alarm, 0},
		{"a policy too", app, alarm + "  P: {Type: AWS::IAM::Policy}", 1},
		{"itself", app, alarm + "  N: " + app, 1},
		{"a macro", app, alarm + "Transform: Ours", 1},
		{"not a template", app, "a: b", 1},
		{"no such file", "{Type: AWS::Serverless::Application, Properties: {Location: other.yaml}}", alarm, 1},
		{"a published application", "{Type: AWS::Serverless::Application, Properties: {Location: {ApplicationId: a}}}", alarm, 1},
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "inner.yaml"), []byte(tc.inner), 0o600); err != nil {
			t.Fatal(err)
		}
		tpl, err := Parse(filepath.Join(dir, "outer.yaml"), []byte("Resources: {N: "+tc.resource+"}"), Options{})
		if err != nil {
			t.Fatalf("%s: %v", tc.name, err)
		}
		if len(tpl.Unread) != tc.unread {
			t.Errorf("%s: unread: %v", tc.name, tpl.Unread)
		}
	}
}
