package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"time"
)

// A file is a member of an archive.
type file struct {
	name   string
	mode   int64
	data   []byte
	linkTo string // for a symbolic link
}

// pack returns a .tar.gz of one directory. It records no owner and no real time.
func pack(dir string, files []file) ([]byte, error) {
	var out bytes.Buffer
	compressor := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressor)
	// GNU tar warns of the Unix epoch itself as implausible.
	stamp := time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)
	for _, f := range files {
		header := &tar.Header{Name: dir + "/" + f.name, Mode: f.mode, Size: int64(len(f.data)), ModTime: stamp}
		if f.linkTo != "" {
			header.Typeflag, header.Linkname = tar.TypeSymlink, f.linkTo
		}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), compressor.Close())
	return out.Bytes(), err
}
