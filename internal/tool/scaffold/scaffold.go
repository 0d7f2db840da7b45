// Package scaffold writes a new project: the files under project/, and a copy
// of the library for it to build with.
package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const (
	module     = "github.com/sqskit/sqskit"
	libraryDir = "third_party/sqskit"
)

//go:embed all:project
var project embed.FS

// Library holds the module's go.mod, go.sum and Go files. The module's root
// package sets it, because no other can embed them; import that for its effect.
var Library embed.FS

// files maps slash-separated paths to their content.
type files map[string][]byte

// Write creates the project in dir, which need not exist. If a file is in the
// way, it writes nothing.
func Write(dir string) error {
	all := files{}
	if err := errors.Join(all.addProject(), all.addModules(), all.addLibrary()); err != nil {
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

func (f files) addProject() error {
	return fs.WalkDir(project, "project", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			f[strings.TrimPrefix(name, "project/")], err = project.ReadFile(name)
		}
		return err
	})
}

// addModules gives the project the library's own requirements and sums, so
// that it builds with the versions that were tested and needs no "go mod tidy".
func (f files) addModules() error {
	mod, modErr := Library.ReadFile("go.mod")
	sum, sumErr := Library.ReadFile("go.sum")
	f[libraryDir+"/go.mod"], f[libraryDir+"/go.sum"], f["go.sum"] = mod, sum, sum
	f["go.mod"] = fmt.Appendf(bytes.Replace(mod, []byte(module), []byte("example.com/orders"), 1),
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
