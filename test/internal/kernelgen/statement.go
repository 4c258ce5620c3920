package kernelgen

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

type variable struct {
	scalar
	name    string
	uniform bool // as long as it is assigned under uniform conditions
	length  int  // of an array
}

// generator writes one kernel.
type generator struct {
	*rand.Rand
	text      strings.Builder
	indent    int
	variables []variable
	arrays    []variable
	uniform   bool // the statement being written uses only uniform values
	loops     int  // around it
	names     int
}

func pick[T any](g *generator, choices []T) T { return choices[g.IntN(len(choices))] }

func (g *generator) anyType() scalar     { return pick(g, scalars[:]) }
func (g *generator) integerType() scalar { return pick(g, scalars[:8]) }

func (g *generator) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

func (g *generator) line(format string, args ...any) {
	fmt.Fprintf(&g.text, "%s%s\n", strings.Repeat("  ", g.indent), fmt.Sprintf(format, args...))
}

func kernel(name string, seed uint64) string {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 1))}
	g.line("\nKERNEL(%s) {", name)
	g.indent++
	g.line("const u32 id = ITEM;")
	g.line("u64 hash[%d] = {}, *cell = out + %d * ITEMS + id, *totals = out + %d * ITEMS;", hashes, hashes, hashes+1)
	g.line("SHARED u64 cells[GROUP];")
	g.line("u64 *shared_cell = cells + id %% GROUP;")
	g.line("*shared_cell = id;")
	for range 8 {
		g.declare()
	}
	for range 2 {
		g.declareArray()
	}
	for range 12 {
		g.statement(3)
	}
	for _, v := range g.variables {
		g.observe(v.name)
	}
	for _, a := range g.arrays {
		g.line("for (u32 i = 0; i < %d; i++) observe(hash[1], %s[i]);", a.length, a.name)
	}
	g.observe("*shared_cell")
	g.line("for (u32 i = 0; i < %d; i++) out[i * ITEMS + id] = hash[i];", hashes)
	g.indent--
	g.line("}")
	return g.text.String()
}

func (g *generator) observe(value string) { g.line("observe(hash[%d], %s);", g.IntN(hashes), value) }

func (g *generator) declare() {
	v := variable{scalar: g.anyType(), name: g.name("v"), uniform: g.IntN(3) == 0}
	g.uniform = v.uniform
	g.line("%v %s = %s;", v.scalar, v.name, g.expression(v.scalar, 3))
	g.observe(v.name)
	g.variables = append(g.variables, v)
}

// declareArray makes an array for each work-item: in registers if the compiler
// likes, in scratch, or in LDS.
func (g *generator) declareArray() {
	a := variable{scalar: g.anyType(), name: g.name("a"), length: pick(g, []int{2, 4, 7, 8, 16, 37})}
	if g.IntN(4) == 0 {
		g.line("SHARED %v %s_all[GROUP][%d];", a.scalar, a.name, a.length)
		g.line("%v *%s = %s_all[id %% GROUP];", a.scalar, a.name, a.name)
	} else {
		g.line("%v %s[%d];", a.scalar, a.name, a.length)
	}
	g.uniform = false
	g.line("for (u32 i = 0; i < %d; i++) %s[i] = i %% 3 ? %s : %v(i);", a.length, a.name, g.leaf(a.scalar), a.scalar)
	g.arrays = append(g.arrays, a)
}

func (g *generator) block(depth int) {
	outer := len(g.variables)
	g.indent++
	for range 1 + g.IntN(3) {
		g.statement(depth - 1)
	}
	g.indent--
	g.variables = g.variables[:outer]
}

func (g *generator) statement(depth int) {
	g.uniform = g.IntN(4) == 0
	switch choice := g.IntN(20); {
	case choice < 5 && depth > 0:
		g.control(depth)
	case choice == 5 && g.loops > 0:
		g.line("if (%s) %s;", g.condition(1), pick(g, []string{"break", "continue"}))
	case choice < 9:
		g.declare()
	case choice < 12:
		g.accessArray()
	case choice == 12:
		g.atomic()
	default:
		v := pick(g, g.variables)
		g.uniform = v.uniform
		if choice == 13 && v.bits <= 32 {
			g.line("%s = %s;", v.name, g.paired(v.scalar))
		} else {
			g.line("%s = %s;", v.name, g.expression(v.scalar, 4))
		}
		g.observe(v.name)
	}
}

// control writes a branch or a loop. It writes no switch, because LLVM 22 can
// leave a value undefined for the lanes that take one of its cases.
func (g *generator) control(depth int) {
	if g.IntN(2) == 0 {
		g.line("if (%s) {", g.condition(2))
		g.block(depth)
		if g.IntN(2) == 0 {
			g.line("} else {")
			g.block(depth)
		}
	} else {
		i := g.name("n")
		g.line("for (u32 %[1]s = 0, %[1]s_end = %[2]s; %[1]s < %[1]s_end; %[1]s++) {", i, g.index(6))
		g.loops++
		g.block(depth)
		g.loops--
	}
	g.line("}")
}

func (g *generator) accessArray() {
	a := pick(g, g.arrays)
	index := g.index(a.length)
	g.uniform = false
	switch g.IntN(8) {
	case 0:
		g.line("poke<%v>(%s, %s, %s);", a.scalar, a.name, index, g.expression(a.scalar, 2))
	case 1:
		g.observe(fmt.Sprintf("peek(%s, %s)", a.name, index))
	case 2, 3, 4:
		g.line("%s[%s] = %s;", a.name, index, g.expression(a.scalar, 2))
	default:
		v := variable{scalar: a.scalar, name: g.name("v")}
		g.line("%v %s = %s[%s];", v.scalar, v.name, a.name, index)
		g.observe(v.name)
		g.variables = append(g.variables, v)
	}
}

// atomic works on the work-item's own cell, or on one of the totals. Each total
// has one commutative operation, so the order of the work-items does not matter.
func (g *generator) atomic() {
	t, operations := pick(g, scalars[4:8]), []string{"fetch_add", "fetch_xor", "fetch_max", "fetch_min"}
	if g.IntN(3) == 0 {
		total := g.IntN(totals)
		t = scalars[4+2*(total%2)]
		g.line("__atomic_%s((%v *)(totals + %d), %s, __ATOMIC_RELAXED);", operations[total/2], t, total, g.expression(t, 2))
		return
	}
	operation := pick(g, append(operations, "fetch_sub", "fetch_and", "fetch_or", "fetch_nand", "exchange_n"))
	cell := pick(g, []string{"cell", "shared_cell", "(id % 3 ? cell : shared_cell)"})
	g.observe(fmt.Sprintf("__atomic_%s((%v *)%s, %s, __ATOMIC_RELAXED)", operation, t, cell, g.expression(t, 2)))
}
