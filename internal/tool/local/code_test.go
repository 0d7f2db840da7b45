package local

import (
	"archive/zip"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
	"testing/fstest"
)

// writeProject writes files to a new folder, with a template whose function F has these attributes.
func writeProject(t *testing.T, attributes string, files map[string]string) string {
	dir, tree := t.TempDir(), fstest.MapFS{}
	files["template.yaml"] = "Resources: {F: {Type: AWS::Serverless::Function, " + attributes + "}}"
	for name, data := range files {
		tree[name] = &fstest.MapFile{Data: []byte(data)}
	}
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, "template.yaml")
}

func zipOf(t *testing.T, name, data string) string {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	f, err := w.CreateHeader(&zip.FileHeader{Name: name})
	if err == nil {
		_, err = f.Write([]byte(data))
	}
	if err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return b.String()
}

// It runs alone: a fork in another test would hold the new program open, and Linux would not start it.
func TestShippedCodeIsWhatRuns(t *testing.T) {
	data, err := os.ReadFile(plain)
	if err != nil {
		t.Fatal(err)
	}
	const decoy, custom = "package main\nfunc main() {}\n", "Properties: {Runtime: provided.al2023, Timeout: 60, CodeUri: "
	for name, template := range map[string]string{
		"folder": writeProject(t, custom+".}", map[string]string{"bootstrap": string(data), "main.go": decoy}),
		"zip":    writeProject(t, custom+"f.zip}", map[string]string{"f.zip": zipOf(t, "bootstrap", string(data))}),
		"make": writeProject(t, "Metadata: {BuildMethod: makefile}, "+custom+".}", map[string]string{
			"main.go": decoy, "Makefile": "build-F: " + plain + "\n\tcp $< $(ARTIFACTS_DIR)/bootstrap\n",
		}),
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := exec.LookPath("make"); err != nil && name == "make" {
				t.Skip(err)
			}
			r := start(t, "F", Config{Template: template})
			r.send("say the right one")
			r.drain("has no SQS event", "the right one", "1 succeeded")
		})
	}
}

// The program here only says where it is from and exits, so the start fails after that.
func TestProgramForAnotherMachineIsBuiltAgain(t *testing.T) {
	template := writeProject(t, "Properties: {Runtime: provided.al2023, CodeUri: dist}", map[string]string{
		"go.mod": "module shop\n", "main.go": "package main\nfunc main() {}\n",
		"worker/main.go": "package main\nvar tag string\nfunc main() { println(\"worker\", tag) }\n",
	})
	t.Chdir(filepath.Dir(template))
	for _, source := range []string{"./worker", "worker/main.go"} {
		build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -X main.tag=v7", "-o", "dist/bootstrap", source)
		build.Env = append(os.Environ(), "GOOS=linux", "GOARCH=arm64")
		if thisPlatform == "linux/arm64" {
			build.Env = append(build.Env, "GOARCH=amd64")
		}
		if out, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		if r, err := try(t, "F", Config{Template: template}); !strings.Contains(r.printed(), "worker v7") {
			t.Errorf("built from %s: %v, after:\n%s", source, err, r.printed())
		}
	}
}

func TestCodeIsRefused(t *testing.T) {
	t.Parallel()
	const custom = "Properties: {Runtime: provided.al2023, CodeUri: "
	for want, template := range map[string]string{
		"is a container image\nTo run a Go package": writeProject(t, "Properties: {PackageType: Image}", map[string]string{}),
		"build it first":        writeProject(t, custom+"f.zip}", map[string]string{}),
		"has no file bootstrap": writeProject(t, custom+"f.zip}", map[string]string{"f.zip": zipOf(t, "dist/bootstrap", "x")}),
		"is not a Go program":   writeProject(t, custom+".}", map[string]string{"bootstrap": "#!/bin/sh\n"}),
		// This stands in for the SDK, and makes no call.
		"AWS SDK for Go v1": writeProject(t, custom+".}", map[string]string{
			"go.mod":                 "module github.com/aws/aws-sdk-go\n",
			"aws/request/request.go": "package request\ntype Request struct{}\n//go:noinline\nfunc (*Request) Send() {}\n",
			"main.go":                "package main\nimport \"github.com/aws/aws-sdk-go/aws/request\"\nfunc main() { println(\"started\"); new(request.Request).Send() }\n",
		}),
	} {
		if r, err := try(t, "F", Config{Template: template}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(r.printed(), "started") {
			t.Errorf("error = %v, want %q, after:\n%s", err, want, r.printed())
		}
	}
}

func TestEarlyV2IsRefused(t *testing.T) {
	const sqs = sdkV2 + "/service/sqs"
	for _, c := range []struct {
		path, version, functions string
		refused                  bool
	}{
		{sdkV2, "v0.24.0", "", true},
		{sdkV2 + "/config", "v1.20.0", "", true},
		{sdkV2 + "/config", "v1.21.0", "", false},
		{sqs, "v1.25.0", sqs + ".NewFromConfig", true},
		{sqs, "v1.25.0", "", false}, // only its types are used
		{sqs, "v1.26.0", sqs + ".NewFromConfig " + sqs + ".resolveBaseEndpoint", false},
	} {
		b := binary{&debug.BuildInfo{Deps: []*debug.Module{{Path: c.path, Version: c.version}}}, []byte(c.functions)}
		if err := b.checkSDK(); (err != nil) != c.refused {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
