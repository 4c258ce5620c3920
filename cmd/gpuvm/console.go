package main

import (
	"fmt"
	"regexp"
	"strings"
)

// shownLines is enough for a report of the kernel with its call trace.
const shownLines = 70

// troubleStart matches the first line of a report by the kernel: an oops, a WARN, a
// sanitiser's finding or a panic.
var troubleStart = regexp.MustCompile(`(?m)^\[[ .\d]+\] (BUG:|kernel BUG|WARNING:|Oops|UBSAN:|general protection|divide error|Kernel panic).*`)

// initEnded is the panic that follows a failure of init.sh, whose cause lies before it.
const initEnded = "Attempted to kill init!"

// kernelTrouble returns the first report in the kernel's log, or nil.
func kernelTrouble(console string) error {
	match := troubleStart.FindStringIndex(console)
	if match == nil {
		return nil
	}
	if strings.Contains(console[match[0]:match[1]], initEnded) {
		return fmt.Errorf("the guest did not start:\n%s", lastLines(console[:match[0]]))
	}
	lines := splitLines(console[match[0]:])
	return fmt.Errorf("the guest's kernel has warned or crashed:\n%s", strings.Join(lines[:min(len(lines), shownLines)], "\n"))
}

func lastLines(console string) string {
	lines := splitLines(console)
	return strings.Join(lines[max(len(lines)-shownLines, 0):], "\n")
}

func splitLines(console string) []string {
	return strings.FieldsFunc(console, func(r rune) bool { return r == '\n' || r == '\r' })
}
