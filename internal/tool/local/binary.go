package local

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"debug/gosym"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
)

const (
	thisPlatform = runtime.GOOS + "/" + runtime.GOARCH
	sdkV2        = "github.com/aws/aws-sdk-go-v2"
)

// A binary is a compiled Go program, which is read and not run.
type binary struct {
	*debug.BuildInfo
	data []byte
}

func readBinary(file string) (b binary, err error) {
	if b.data, err = os.ReadFile(file); err == nil {
		b.BuildInfo, err = buildinfo.Read(bytes.NewReader(b.data))
	}
	return b, err
}

func (b binary) setting(key string) string {
	for _, s := range b.Settings {
		if s.Key == key {
			return s.Value
		}
	}
	return ""
}

func (b binary) platform() string { return b.setting("GOOS") + "/" + b.setting("GOARCH") }

// links reports whether the program has a function whose name holds this text.
// Stack traces need those names, so a stripped program has them too.
func (b binary) links(name string) bool { return bytes.Contains(b.data, []byte(name)) }

func (b binary) usesSqskit() bool { return b.links("/sqskit/handler.") }

// checkSDK refuses a program with an AWS client that ignores AWS_ENDPOINT_URL.
func (b binary) checkSDK() error {
	const harm = ", which ignores AWS_ENDPOINT_URL, so its calls would go to AWS itself; "
	// Many programs take only helpers such as aws.String from v1, and those make no calls.
	if b.links("github.com/aws/aws-sdk-go/aws/request.(*Request).Send") {
		return errors.New("the function has a client of the AWS SDK for Go v1" + harm +
			`move it to aws-sdk-go-v2 ("go mod why -m github.com/aws/aws-sdk-go" shows what needs v1)`)
	}
	for _, dep := range b.Deps {
		if b.predatesEndpoints(dep) {
			return errors.New("the function has " + dep.Path + " " + dep.Version + harm + `update it with "go get -u ` + sdkV2 + `/..."`)
		}
	}
	return nil
}

// predatesEndpoints reports whether a module of the SDK's v2 is from before
// November 2023. Each service has version numbers of its own, so a client is
// known by the function that it gained then.
func (b binary) predatesEndpoints(dep *debug.Module) bool {
	var major, minor int
	_, _ = fmt.Sscanf(dep.Version, "v%d.%d", &major, &minor) // a module's version has this form
	switch dep.Path {
	case sdkV2:
		return major == 0
	case sdkV2 + "/config":
		return major == 0 || major == 1 && minor < 21
	}
	return strings.HasPrefix(dep.Path, sdkV2+"/service/") && b.links(dep.Path+".NewFromConfig") && !b.links(dep.Path+".resolveBaseEndpoint")
}

// mainFolder returns where the source of a Linux program's main was, or "".
func (b binary) mainFolder() string {
	f, err := elf.NewFile(bytes.NewReader(b.data))
	if err != nil || f.Section(".gopclntab") == nil || f.Section(".text") == nil {
		return ""
	}
	lines, _ := f.Section(".gopclntab").Data() // a damaged table has no main
	table, err := gosym.NewTable(nil, gosym.NewLineTable(lines, f.Section(".text").Addr))
	if err != nil || table.LookupFunc("main.main") == nil {
		return ""
	}
	file, _, _ := table.PCToLine(table.LookupFunc("main.main").Entry)
	return filepath.Dir(file)
}
