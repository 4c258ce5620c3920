// Hipinfo lists, diagnoses, tests and measures the AMD GPUs of a machine, and shows
// what is in GPU code. It needs nothing but the kernel's amdgpu driver.
//
// Run "hipinfo -h" for its commands. docs/reference/hipinfo.md is the manual.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/rocgo/rocgo/internal/suggest"
)

// A command is one of hipinfo's jobs.
type command struct {
	name     string
	operands []string // their names, for the usage
	rest     string   // if not empty, the name of any number of operands, which end the flags
	summary  string
	help     string
	// define adds the command's own flags, and returns what runs once they are parsed.
	define func(*flag.FlagSet) action
}

// An action does a command's work. It may return a report along with an error:
// both are shown, and the exit status is that of a failure.
type action func(ctx context.Context, operands []string) (report, error)

// errReported is the error of an action whose report already explains the failure.
var errReported = errors.New("failed")

// A usageError is a wrong command line that only an action can see.
type usageError string

func (e usageError) Error() string { return string(e) }

// A report is a command's result. With -json it is marshalled instead.
type report interface {
	writeText(*page)
}

// commands starts with the one that runs when none is named.
var commands = []command{
	listCommand, doctorCommand, selftestCommand, topologyCommand, benchCommand, traceCommand, inspectCommand, versionCommand,
}

// The exit statuses.
const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	if device := os.Getenv(importerVariable); device != "" {
		if err := runImporter(context.Background(), device, os.Stdin); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(exitFailure)
		}
		return
	}
	os.Exit(run(context.Background(), os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	call, err := parseCommandLine(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		if err = writeText(stdout, call); err == nil {
			return exitOK
		}
	case err != nil:
		err = usageError(err.Error())
	default:
		if err = call.execute(ctx, stdout); err == nil {
			return exitOK
		}
	}
	if _, ok := errors.AsType[usageError](err); ok {
		fmt.Fprintf(stderr, "hipinfo: %s\nRun \"%s -h\" for help.\n", printable(err.Error()), call.title())
		return exitUsage
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintf(stderr, "hipinfo: %s\n", printable(oneLine(err.Error())))
	}
	return exitFailure
}

// An invocation is a parsed command line. As a report, it is the help.
type invocation struct {
	command  command
	named    bool // the command is not just the default
	flags    *flag.FlagSet
	action   action
	operands []string
	json     bool
}

func parseCommandLine(args []string) (*invocation, error) {
	call := &invocation{command: commands[0]}
	if len(args) > 0 && args[0] == "help" {
		args = slices.Concat(args[1:], []string{"-h"})
	}
	if len(args) > 0 && (args[0] == "--version" || args[0] == "-version") {
		args = slices.Concat([]string{versionCommand.name}, args[1:])
	}
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		i := slices.IndexFunc(commands, func(c command) bool { return c.name == args[0] })
		if i < 0 {
			return call, unknownCommand(args[0])
		}
		call.command, call.named, args = commands[i], true, args[1:]
	}
	call.flags = flag.NewFlagSet(call.title(), flag.ContinueOnError)
	call.flags.SetOutput(io.Discard)
	call.flags.BoolVar(&call.json, "json", false, "print JSON instead of text")
	call.action = call.command.define(call.flags)

	// Package flag stops at the first operand, but people put flags after them too.
	for {
		if err := call.flags.Parse(args); err != nil {
			return call, err
		}
		if call.command.rest != "" {
			call.operands = call.flags.Args()
			return call, nil
		}
		if call.flags.NArg() == 0 {
			return call, call.checkOperands()
		}
		call.operands, args = append(call.operands, call.flags.Arg(0)), call.flags.Args()[1:]
	}
}

func unknownCommand(typed string) error {
	if nearest, found := suggest.Nearest(typed, convert(commands, func(c command) string { return c.name })); found {
		return fmt.Errorf("unknown command %q; did you mean %q?", typed, nearest)
	}
	return fmt.Errorf("unknown command %q", typed)
}

func wantsJSON(flags *flag.FlagSet) bool { return flags.Lookup("json").Value.String() == "true" }

// synopsis returns some words, and then the names of the operands.
func (c command) synopsis(words ...string) string {
	return strings.TrimSpace(strings.Join(slices.Concat(words, c.operands, []string{c.rest}), " "))
}

func (call *invocation) checkOperands() error {
	switch got, want := call.operands, call.command.operands; {
	case len(got) < len(want):
		return fmt.Errorf("%s is missing", want[len(got)])
	case len(got) > len(want) && !call.named:
		return fmt.Errorf("unexpected argument %q: a command goes before its flags", got[len(want)])
	case len(got) > len(want):
		return fmt.Errorf("unexpected argument %q", got[len(want)])
	}
	return nil
}

func (call *invocation) execute(ctx context.Context, stdout io.Writer) error {
	result, err := call.action(ctx, call.operands)
	switch {
	case result == nil:
		return err
	case call.json:
		return cmp.Or(writeJSON(stdout, result), err)
	}
	return cmp.Or(writeText(stdout, result), err)
}

func (call *invocation) title() string {
	if call.named {
		return "hipinfo " + call.command.name
	}
	return "hipinfo"
}

func (call *invocation) writeText(p *page) {
	if call.named {
		p.line("Usage: %s", call.command.synopsis(call.title(), "[flags]"))
		p.blank()
		p.paragraph(call.command.help)
	} else {
		p.line("Usage: hipinfo [command] [flags]")
		p.blank()
		p.line("Commands:")
		var rows [][]string
		for _, c := range commands {
			rows = append(rows, []string{c.synopsis(c.name), c.summary})
		}
		p.table(rows)
		p.blank()
		p.line("Run \"hipinfo COMMAND -h\" for more about one.")
	}
	p.blank()
	p.line("Flags:")
	var rows [][]string
	call.flags.VisitAll(func(f *flag.Flag) {
		value, usage := flag.UnquoteUsage(f)
		rows = append(rows, []string{strings.TrimSpace("-" + f.Name + " " + value), usage})
	})
	p.table(rows)
	p.blank()
	p.line("The exit status is 0 on success, 1 on failure, and 2 for a wrong command line.")
}
