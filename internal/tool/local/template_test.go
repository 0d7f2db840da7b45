package local

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sqskit/sqskit/internal/tool/sam"
)

func TestSamconfigSetsTheRunsParameters(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "samconfig.toml")
	const saved = "[prod.deploy.parameters]\nregion = 'eu-west-1'\nparameter_overrides = 'Greeting=moin'"
	if err := os.WriteFile(file, []byte(saved), 0o600); err != nil {
		t.Fatal(err)
	}
	r := start(t, "plain", Config{ConfigFile: file, ConfigEnv: "prod"})
	r.send("say <$GREETING>")
	r.drain("environment prod sets the parameters Greeting", "<moin>", "1 succeeded")
}

func TestARunTakesNoDeployedParameterUnasked(t *testing.T) {
	template := writeProject(t, "", map[string]string{
		"app.yaml": `{Parameters: {Url: {Type: String, Default: local}},
			Resources: {Q: {Type: "AWS::SQS::Queue", Properties: {QueueName: {Ref: Url}}}}}`,
		"samconfig.toml": "[default.deploy.parameters]\nparameter_overrides = 'Url=real'",
	})
	for env, want := range map[string]string{"": "local", "default": "real"} {
		stacks, err := Config{Template: filepath.Join(filepath.Dir(template), "app.yaml"), ConfigEnv: env}.Stacks(sam.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got := stacks[0].Queues[0].Name; got != want {
			t.Errorf("with the environment %q, the parameter is %q, want %q", env, got, want)
		}
	}
}

func TestRunFromACloudAssembly(t *testing.T) {
	t.Parallel()
	program, err := os.ReadFile(plain)
	if err != nil {
		t.Fatal(err)
	}
	dir := filepath.Dir(writeProject(t, "", map[string]string{
		"cdk.out/manifest.json": `{"artifacts": {"Prod": {"type": "cdk:cloud-assembly", "properties": {"directoryName": "prod"}}}}`,
		"cdk.out/prod/manifest.json": `{"artifacts": {"Assets": {"type": "cdk:asset-manifest", "properties": {"file": "assets.json"}},
			"App": {"type": "aws:cloudformation:stack", "environment": "aws://1/eu-west-1", "properties": {"templateFile": "app.json"},
				"dependencies": ["Assets"], "metadata": {"/Prod/App/Mail/Resource": [{"type": "aws:cdk:logicalId", "data": "F"}]}}}}`,
		"cdk.out/prod/assets.json": `{"files": {"1f": {"source": {"path": "../asset.1f"}, "destinations": {"here": {"objectKey": "1f.zip"}}}}}`,
		"cdk.out/prod/app.json": `{"Resources": {"Q": {"Type": "AWS::SQS::Queue"},
			"F": {"Type": "AWS::Lambda::Function", "Properties": {"Runtime": "provided.al2023", "Timeout": 60, "Code": {"S3Key": "1f.zip"}}},
			"M": {"Type": "AWS::Lambda::EventSourceMapping", "Properties": {"FunctionName": {"Ref": "F"}, "EventSourceArn": {"Fn::GetAtt": ["Q", "Arn"]}}}}}`,
		"cdk.out/asset.1f/bootstrap": string(program),
	}))
	r := start(t, "App/Mail", Config{Template: filepath.Join(dir, "cdk.out")})
	r.send("say from the asset")
	r.drain("from the asset", "1 succeeded")
}

func TestATerraformPlanIsNoTemplate(t *testing.T) {
	dir := filepath.Dir(writeProject(t, "", map[string]string{"plan.json": `{"format_version": "1.0", "values": {}}`}))
	_, _, err := Config{Template: filepath.Join(dir, "plan.json")}.Load(sam.Options{})
	if err == nil || !strings.Contains(err.Error(), "by its path") {
		t.Errorf("error = %v", err)
	}
}
