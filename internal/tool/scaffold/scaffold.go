// Package scaffold writes a new project: the files under project/, and a copy
// of the library for it to build with.
package scaffold

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// DefaultModule names the Go module of a project that is given no name.
const DefaultModule = "example.com/orders"

const (
	module     = "github.com/sqskit/sqskit"
	libraryDir = "third_party/sqskit"
)

// A project that deploys with Terraform has the files of terraform/ in place of SAM's.
//
//go:embed all:project all:terraform
var starters embed.FS

// Library holds the module's go.mod, go.sum, Go files and Terraform module. The
// module's root package sets it, because no other can embed them; import that
// for its effect.
var Library embed.FS

// Options say what kind of project to write.
type Options struct {
	Module    string // the Go module's name, or empty for [DefaultModule]
	Terraform bool   // deploy with Terraform, not SAM
}

// files maps slash-separated paths to their content.
type files map[string][]byte

// Write creates the project in dir, which need not exist. If a file is in the
// way, it writes nothing.
func Write(dir string, o Options) error {
	all := files{}
	err := errors.Join(all.add(starters, "project", "."), all.addModules(cmp.Or(o.Module, DefaultModule)), all.addLibrary())
	if o.Terraform {
		err = errors.Join(err, all.useTerraform())
	}
	if err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(all))
	for _, name := range names {
		target := filepath.Join(dir, name)
		if _, err := os.Lstat(target); err == nil {
			return fmt.Errorf("%s already exists, so nothing was written; choose a new folder", target)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, name := range names {
		target := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(target, all[name], 0o666); err != nil {
			return err
		}
	}
	return nil
}

// add copies the folder from, in source, to the project's folder to.
func (f files) add(source embed.FS, from, to string) error {
	return fs.WalkDir(source, from, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			f[path.Join(to, strings.TrimPrefix(name, from))], err = source.ReadFile(name)
		}
		return err
	})
}

func (f files) useTerraform() error {
	delete(f, "template.yaml")
	delete(f, "monitoring.yaml")
	return errors.Join(f.add(starters, "terraform", "."), f.add(Library, "terraform", libraryDir+"/terraform"))
}

// modulePath matches the characters that Go allows in a module's name.
var modulePath = regexp.MustCompile(`^\w([\w.~-]*[\w~-])?(/[\w~-]([\w.~-]*[\w~-])?)*$`)

// addModules gives the project the library's own requirements and sums, so
// that it builds with the versions that were tested and needs no "go mod tidy".
func (f files) addModules(name string) error {
	switch {
	case !modulePath.MatchString(name), name == "go", name == "toolchain":
		return fmt.Errorf("%q cannot be a Go module's name; use one such as example.com/team/shop", name)
	case name == module:
		return fmt.Errorf("%s is the library's name; the project needs its own", name)
	}
	mod, modErr := Library.ReadFile("go.mod")
	sum, sumErr := Library.ReadFile("go.sum")
	f[libraryDir+"/go.mod"], f[libraryDir+"/go.sum"], f["go.sum"] = mod, sum, sum
	f["go.mod"] = fmt.Appendf(bytes.Replace(mod, []byte(module), []byte(name), 1),
		"\nrequire %s v0.0.0\n\nreplace %[1]s => ./%s\n", module, libraryDir)
	return errors.Join(modErr, sumErr)
}

// addLibrary adds the library's Go files, without tests.
func (f files) addLibrary() error {
	return fs.WalkDir(Library, ".", func(name string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			f[path.Join(libraryDir, name)], err = Library.ReadFile(name)
		}
		return err
	})
}
