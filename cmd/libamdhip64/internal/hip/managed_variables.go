package hip

import (
	"sync"

	"github.com/rocgo/rocgo/hipapi"
)

// managedVariables registers the pages of __managed__ variables, which exist before the runtime does.
var managedVariables managedPages

type managedPages struct {
	mu      sync.Mutex
	started bool
	waiting [][]byte
}

func (m *managedPages) add(pages []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.waiting = append(m.waiting, pages)
	if m.started {
		m.register()
	}
}

// start comes when the runtime has opened.
func (m *managedPages) start() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.started = true
	m.register()
}

func (m *managedPages) register() {
	for _, pages := range m.waiting {
		if err := devices[0].HostRegister(hipapi.Host(pages), hipapi.HostRegisterManaged); err != nil {
			tell("kernels cannot reach a managed variable", err)
		}
	}
	m.waiting = nil
}
