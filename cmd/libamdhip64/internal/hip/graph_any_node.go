package hip

import (
	"structs"

	"github.com/rocgo/rocgo/hipapi"
)

// anyNodeParams is hipGraphNodeParams: a type, and a union of the parameters of each.
type anyNodeParams struct {
	_     structs.HostLayout
	kind  uint32
	_     [3]uint32
	union [8]byte // and more
}

// anyCopyParams is hipMemcpyNodeParams.
type anyCopyParams struct {
	_ structs.HostLayout
	_ [4]uint32
	copyParams
}

// recipe takes the node that is to change, or the null handle.
func (p *anyNodeParams) recipe(node handle) recipe {
	switch union := addressOf(p.union[:]); p.kind {
	case nodeTypes[hipapi.NodeKernel]:
		return at[kernelParams](union).recipeFor(node)
	case nodeTypes[hipapi.NodeMemcpy]:
		return at[anyCopyParams](union).recipe
	case nodeTypes[hipapi.NodeMemset]:
		return at[memsetParams](union).recipe
	case nodeTypes[hipapi.NodeHost]:
		return at[hostParams](union).recipe
	case nodeTypes[hipapi.NodeChildGraph]:
		return childRecipe(*at[handle](union))
	case nodeTypes[hipapi.NodeEventWait]:
		return at[waitParams](union).recipe
	case nodeTypes[hipapi.NodeEventRecord]:
		return at[recordParams](union).recipe
	case nodeTypes[hipapi.NodeMemFree]:
		return at[freeParams](union).recipe
	}
	return func(*device) (hipapi.NodeParams, error) {
		return hipapi.NodeParams{}, require(p.kind == nodeTypes[hipapi.NodeEmpty])
	}
}

func (t *thread) hipGraphAddNode(out *handle, g handle, after list[handle], count int, p *anyNodeParams) error {
	if p.kind == nodeTypes[hipapi.NodeMemAlloc] {
		return t.hipGraphAddMemAllocNode(out, g, after, count, at[allocParams](addressOf(p.union[:])))
	}
	return t.addNode(out, g, after, count, p.recipe(0))
}

func (*thread) hipGraphNodeSetParams(n handle, p *anyNodeParams) error {
	return setNode(n, p.recipe(n))
}

func (*thread) hipGraphExecNodeSetParams(x, n handle, p *anyNodeParams) error {
	return setExecutableNode(x, n, p.recipe(n))
}
