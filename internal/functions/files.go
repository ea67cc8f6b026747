package functions

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/go-cty-funcs/filesystem"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
)

func (e *evaluation) fileFunctions() map[string]function.Function {
	inBase64 := base64.StdEncoding.EncodeToString
	return map[string]function.Function{
		"abspath": ofText(func(path string) (string, error) { return filepath.ToSlash(disk.From(e.dir, path)), nil }),
		"file":    ofText(e.readText),
		"filebase64": ofText(func(path string) (string, error) {
			content, err := e.read(path)
			return inBase64([]byte(content)), err
		}),
		"fileexists": of(e.fileExists, cty.String), "fileset": of(e.fileSet, cty.String, cty.String),
		"filemd5": digest(e.read, md5.New, hex.EncodeToString), "filesha1": digest(e.read, sha1.New, hex.EncodeToString),
		"filesha256": digest(e.read, sha256.New, hex.EncodeToString), "filebase64sha256": digest(e.read, sha256.New, inBase64),
		"filesha512": digest(e.read, sha512.New, hex.EncodeToString), "filebase64sha512": digest(e.read, sha512.New, inBase64),
	}
}

// realDir is where relative paths start: ".." leads out of the directory itself, not out of a link to it.
func (e *evaluation) realDir() string { return disk.Real(e.dir) }

// read returns a file's bytes as they are, since tofu derives the key from exactly those.
func (e *evaluation) read(path string) (string, error) {
	expanded, err := filesystem.PathExpandFunc.Call([]cty.Value{cty.StringVal(path)})
	if err != nil {
		return "", e.refuse(fault.New(fault.Config, "cannot find the home directory"))
	}
	content, err := os.ReadFile(disk.From(e.realDir(), expanded.AsString()))
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		// The path is left out, since it may come from a secret.
		err = fault.New(fault.Config, "cannot read the file: %w", pathErr.Err)
	}
	if errors.Is(err, fs.ErrPermission) {
		return "", e.refuse(err) // Whoever runs tofu may be allowed to.
	}
	return string(content), err
}

func (e *evaluation) readText(path string) (string, error) {
	content, err := e.read(path)
	if err == nil && !utf8.ValidString(content) {
		return "", fault.New(fault.Config, "the file is not valid UTF-8")
	}
	return content, err
}

func (e *evaluation) fileExists(in []cty.Value) (cty.Value, error) {
	return filesystem.MakeFileExistsFunc(e.realDir()).Call(in)
}

// fileSet uses the major version of doublestar that tofu does. The library's function has an older one.
func (e *evaluation) fileSet(in []cty.Value) (cty.Value, error) {
	base := disk.From(e.realDir(), in[0].AsString())
	paths, err := doublestar.FilepathGlob(filepath.Join(base, in[1].AsString()))
	if err != nil {
		return cty.NilVal, err
	}
	names := cty.NewValueSet(cty.String)
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return cty.NilVal, err
		}
		if info.Mode().IsRegular() {
			names.Add(cty.StringVal(disk.Relative(base, path)))
		}
	}
	return cty.SetValFromValueSet(names), nil
}
