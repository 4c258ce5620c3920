//go:build !linux

package main

import "io/fs"

func fileGroup(fs.FileInfo) (int, bool) { return 0, false }

func lendPages([]byte) error { return errNotApplicable }
