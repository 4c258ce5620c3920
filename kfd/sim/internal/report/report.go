// Package report collects a machine's violations and writes its log.
package report

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
)

// Rule is a demand of the kernel or the hardware, in words.
type Rule string

// Violation is one breach of a rule. Queue, Packet and Source may be empty.
type Violation struct {
	Rule   string
	Detail string
	Queue  string
	Packet string
	Source string
	Count  int
}

// String gives all the parts in one line.
func (v Violation) String() string {
	parts := slices.DeleteFunc([]string{v.Queue, v.Packet, v.Source, v.Rule, v.Detail}, func(part string) bool { return part == "" })
	text := strings.ReplaceAll(strings.Join(parts, ": "), "\n", " ")
	if v.Count > 1 {
		return fmt.Sprintf("%s (%d times)", text, v.Count)
	}
	return text
}

const (
	// maxViolations bounds the memory that a broken program can take.
	maxViolations = 100
	// maxPrinted keeps it from burying its own output.
	maxPrinted = 20
)

// Recorder is safe for concurrent use.
type Recorder struct {
	log *os.File

	mu         sync.Mutex
	violations []Violation
	output     io.Writer // nil while quiet
	printed    int
	logErr     error
}

// New returns a recorder that appends its log to the file at path, or has none
// if path is empty.
func New(path string) (*Recorder, error) {
	if path == "" {
		return &Recorder{}, nil
	}
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, fmt.Errorf("sim: option log: %w", err)
	}
	return &Recorder{log: log}, nil
}

// SetOutput has later violations printed to w, or for nil nowhere.
func (r *Recorder) SetOutput(w io.Writer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.output = w
}

// Add records and prints v, unless its queue has broken its rule before.
func (r *Recorder) Add(v Violation) {
	r.mu.Lock()
	known := slices.ContainsFunc(r.violations, func(old Violation) bool { return old.Rule == v.Rule && old.Queue == v.Queue })
	r.mu.Unlock()
	if !known {
		r.AddCounted(v)
	}
}

// An Entry is the place of a violation on the record.
type Entry int

// AddCounted records and prints v, for a caller who knows its repeats.
func (r *Recorder) AddCounted(v Violation) Entry {
	r.mu.Lock()
	entry := Entry(len(r.violations))
	if entry < maxViolations {
		v.Count = 1
		r.violations = append(r.violations, v)
		r.print(v)
	}
	r.mu.Unlock()
	if entry < maxViolations {
		r.Logf("violation rule=%q detail=%q queue=%q packet=%q source=%q", v.Rule, v.Detail, v.Queue, v.Packet, v.Source)
	}
	return entry
}

// Repeat counts a violation once more.
func (r *Recorder) Repeat(e Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e < maxViolations {
		r.violations[e].Count++
	}
}

// print ignores an output that fails, since the violation is on record anyway.
func (r *Recorder) print(v Violation) {
	if r.output == nil {
		return
	}
	r.printed++
	switch {
	case r.printed <= maxPrinted:
		_, _ = fmt.Fprintf(r.output, "sim: violation: %v\n", v)
	case r.printed == maxPrinted+1:
		_, _ = fmt.Fprintf(r.output, "sim: more than %d violations; the rest are not printed\n", maxPrinted)
	}
}

// Violations returns what has been recorded, oldest first.
func (r *Recorder) Violations() []Violation {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.violations)
}

// Logging reports whether there is a log. Hot paths ask before they call Logf,
// whose arguments escape.
func (r *Recorder) Logging() bool { return r.log != nil }

// Logf writes one line with one system call, so that it survives a crash.
func (r *Recorder) Logf(format string, args ...any) {
	if r.log == nil {
		return
	}
	if _, err := fmt.Fprintf(r.log, format+"\n", args...); err != nil {
		r.mu.Lock()
		r.logErr = err
		r.mu.Unlock()
	}
}

// Close closes the log, and reports whether any of it was lost.
func (r *Recorder) Close() error {
	if r.log == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.log.Close(); err != nil {
		return err
	}
	return r.logErr
}
