package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/rocgo/rocgo/hsa/codeobj"
)

var inspectCommand = command{
	name:     "inspect",
	operands: []string{"FILE"},
	summary:  "show the targets, kernels and variables in GPU code",
	help: `Shows the targets, kernels and variables in a code object, an offload bundle, or
a program or library that was compiled with HIP. It needs no device.

LDS is in bytes for each group, and SCRATCH in bytes for each work-item. A "+"
marks a dynamic stack, which needs more. GROUP is the most work-items in a
group, or the only shape allowed.`,
	define: func(flags *flag.FlagSet) action {
		target := flags.String("target", "", "show only the code that loads on this processor or target `ID`, such as gfx90a")
		layouts := flags.Bool("args", false, "list every argument with its offset, hidden ones too")
		return func(_ context.Context, operands []string) (report, error) {
			result, err := inspect(operands[0], *target)
			if err != nil {
				return nil, err
			}
			result.layouts = *layouts
			return result, nil
		}
	},
}

// maxFileSize bounds the file that inspect reads into memory.
const maxFileSize = 8 << 30

type inspectReport struct {
	File    string         `json:"file"`
	Targets []string       `json:"targets"`
	Objects []objectReport `json:"objects"`

	layouts bool
}

type objectReport struct {
	Target     string           `json:"target"`
	Version    int              `json:"version"`
	ImageBytes uint64           `json:"image_bytes"`
	Kernels    []kernelReport   `json:"kernels"`
	Variables  []variableReport `json:"variables"`
}

type kernelReport struct {
	Name              string      `json:"name"`
	VGPRs             uint32      `json:"vgprs"`
	AGPRs             uint32      `json:"agprs"`
	SGPRs             uint32      `json:"sgprs"`
	LDSBytes          uint32      `json:"lds_bytes"`
	ScratchBytes      uint32      `json:"scratch_bytes"`
	DynamicStack      bool        `json:"dynamic_stack"`
	WaveSize          uint32      `json:"wave_size"`
	MaxGroupSize      uint32      `json:"max_group_size"`
	RequiredGroupSize [3]uint32   `json:"required_group_size,omitzero"`
	ArgBytes          uint32      `json:"arg_bytes"`
	ArgAlign          uint32      `json:"arg_align"`
	Args              []argReport `json:"args"`
	HiddenArgs        []argReport `json:"hidden_args"`
}

type argReport struct {
	Name     string          `json:"name,omitempty"`
	TypeName string          `json:"type,omitempty"`
	Kind     codeobj.ArgKind `json:"kind"`
	Offset   uint32          `json:"offset"`
	Size     uint32          `json:"bytes"`
}

type variableReport struct {
	Name   string `json:"name"`
	Offset uint64 `json:"offset"`
	Size   uint64 `json:"bytes"`
}

func inspect(path, target string) (*inspectReport, error) {
	data, err := readRegularFile(path)
	if err != nil {
		return nil, err
	}
	file, err := codeobj.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	objects, err := file.Objects()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	targets := convert(file.Targets(), codeobj.Target.String)
	target = strings.ToLower(strings.TrimSpace(target))
	if target != "" {
		objects = slices.DeleteFunc(objects, func(o *codeobj.Object) bool { return !o.Target.Serves(target) })
		if len(objects) == 0 {
			return nil, fmt.Errorf("%s has no code for %s, only for %s", path, target, strings.Join(targets, ", "))
		}
	}
	return &inspectReport{File: path, Targets: targets, Objects: convert(objects, describeObject)}, nil
}

// readRegularFile refuses pipes and devices, which may never end.
func readRegularFile(path string) ([]byte, error) {
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > maxFileSize:
		return nil, fmt.Errorf("%s is larger than the limit of %s", path, byteSize(maxFileSize))
	}
	return os.ReadFile(path)
}

func describeObject(o *codeobj.Object) objectReport {
	return objectReport{
		Target:     o.Target.String(),
		Version:    o.Version,
		ImageBytes: o.Size(),
		Kernels:    convert(o.Kernels, describeKernel),
		Variables:  convert(o.Globals, func(g codeobj.Global) variableReport { return variableReport(g) }),
	}
}

func describeKernel(k codeobj.Kernel) kernelReport {
	describeArg := func(arg codeobj.Arg) argReport { return argReport(arg) }
	return kernelReport{
		Name:  k.Name,
		VGPRs: k.VGPRs, AGPRs: k.AGPRs, SGPRs: k.SGPRs,
		LDSBytes: k.LDSSize, ScratchBytes: k.PrivateSize, DynamicStack: k.DynamicStack,
		WaveSize: k.WaveSize, MaxGroupSize: k.MaxGroupSize, RequiredGroupSize: k.RequiredGroupSize,
		ArgBytes: k.ArgSize, ArgAlign: k.ArgAlign,
		Args: convert(k.Args, describeArg), HiddenArgs: convert(k.Hidden, describeArg),
	}
}

func (r *inspectReport) writeText(p *page) {
	p.line("%s: code for %s", r.File, strings.Join(r.Targets, ", "))
	for _, o := range r.Objects {
		p.blank()
		p.line("%s: code object v%d, %s loaded, %s, %s",
			o.Target, o.Version, byteSize(o.ImageBytes), count(len(o.Kernels), "kernel"), count(len(o.Variables), "variable"))
		if len(o.Kernels) > 0 {
			header := []string{"VGPR", "AGPR", "SGPR", "LDS", "SCRATCH", "WAVE", "GROUP", "KERNEL"}
			p.table(slices.Insert(convert(o.Kernels, kernelReport.row), 0, header), 0, 1, 2, 3, 4, 5, 6)
		}
		if len(o.Variables) > 0 {
			p.blank()
			rows := convert(o.Variables, func(v variableReport) []string { return cells(v.Size, v.Name) })
			p.table(slices.Insert(rows, 0, []string{"BYTES", "VARIABLE"}), 0)
		}
		if r.layouts {
			for _, k := range o.Kernels {
				k.writeLayout(p)
			}
		}
	}
}

func (k kernelReport) row() []string {
	scratch, group := fmt.Sprint(k.ScratchBytes), fmt.Sprint(k.MaxGroupSize)
	if k.DynamicStack {
		scratch += "+"
	}
	if size := k.RequiredGroupSize; size != [3]uint32{} {
		group = fmt.Sprintf("%dx%dx%d", size[0], size[1], size[2])
	}
	signature := k.Name + "(" + strings.Join(convert(k.Args, argReport.declaration), ", ") + ")"
	return cells(k.VGPRs, k.AGPRs, k.SGPRs, k.LDSBytes, scratch, k.WaveSize, group, signature)
}

func (k kernelReport) writeLayout(p *page) {
	p.blank()
	p.line("  %s: %d bytes of arguments, aligned to %d", k.Name, k.ArgBytes, k.ArgAlign)
	rows := convert(slices.Concat(k.Args, k.HiddenArgs), func(a argReport) []string {
		return cells(a.Offset, a.Size, string(a.Kind)+"  "+strings.TrimSpace(a.TypeName+" "+a.Name))
	})
	p.table(slices.Insert(rows, 0, []string{"OFFSET", "BYTES", "KIND"}), 0, 1)
}

// declaration falls back on the kind, since HIP compilers record no types.
func (a argReport) declaration() string {
	typeName := a.TypeName
	switch {
	case typeName != "":
	case a.Kind == codeobj.ArgByValue:
		typeName = count(int(a.Size), "byte")
	case a.Kind == codeobj.ArgGlobalBuffer:
		typeName = "pointer"
	default:
		typeName = string(a.Kind)
	}
	return strings.TrimSpace(typeName + " " + a.Name)
}
