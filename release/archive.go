package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing/fstest"
	"time"
)

// fileTime is the date of every packed file. A zip can hold none that is earlier.
var fileTime = time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)

// snapshot copies a directory into memory without its dates, owners and umask, so that two builds pack the same bytes.
func snapshot(directory string) (fs.FS, error) {
	source, files := os.DirFS(directory), fstest.MapFS{}
	err := fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		file := &fstest.MapFile{Mode: plainMode(info.Mode()), ModTime: fileTime}
		files[path] = file
		if !entry.IsDir() {
			file.Data, err = fs.ReadFile(source, path)
		}
		return err
	})
	return files, err
}

func plainMode(mode fs.FileMode) fs.FileMode {
	const executable = 0o100
	switch {
	case mode&fs.ModeSticky != 0:
		// As on /tmp, which any user must be able to write to.
		return fs.ModeDir | fs.ModeSticky | 0o777
	case mode.IsDir():
		return fs.ModeDir | 0o755
	case mode&executable != 0:
		return 0o755
	default:
		return 0o644
	}
}

func tarGz(files fs.FS) ([]byte, error) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	err := errors.Join(archive.AddFS(files), archive.Close(), compressor.Close())
	return packed.Bytes(), err
}

func zipped(files fs.FS) ([]byte, error) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	err := errors.Join(archive.AddFS(files), archive.Close())
	return packed.Bytes(), err
}

func writeArchive(file, directory string) error {
	files, err := snapshot(directory)
	if err != nil {
		return err
	}
	pack := tarGz
	if strings.HasSuffix(file, ".zip") {
		pack = zipped
	}
	packed, err := pack(files)
	if err != nil {
		return err
	}
	return os.WriteFile(file, packed, 0o644)
}
