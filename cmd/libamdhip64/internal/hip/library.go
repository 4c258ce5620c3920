package hip

// As in HIP, a library is a module on the current device, and its kernels are functions. No code is
// compiled here, so no option for that is taken.

func (t *thread) hipLibraryLoadData(out *handle, image, _, _ address, compilerOptions uint32) error {
	if compilerOptions != 0 {
		return errInvalidValue
	}
	return t.hipModuleLoadData(out, image)
}

func (t *thread) hipLibraryLoadFromFile(out *handle, path cString, _, _ address, compilerOptions uint32) error {
	if compilerOptions != 0 {
		return errInvalidValue
	}
	return recode(t.hipModuleLoad(out, path), errFileNotFound, errInvalidValue)
}

func (t *thread) hipLibraryUnload(h handle) error {
	if h == 0 {
		return errInvalidValue
	}
	return t.hipModuleUnload(h)
}

func (t *thread) hipLibraryGetKernel(out *handle, h handle, name cString) error {
	return recode(t.hipModuleGetFunction(out, h, name), errInvalidHandle, errInvalidValue)
}

func (t *thread) hipLibraryGetKernelCount(count *uint32, h handle) error {
	return recode(t.hipModuleGetFunctionCount(count, h), errInvalidHandle, errInvalidValue)
}

func (*thread) hipLibraryEnumerateKernels(out list[handle], count uint32, h handle) error {
	space, err := out.of(int(count))
	if err != nil || out.first == nil || h == 0 {
		return errInvalidValue
	}
	return modules.with(h, func(m *module) error {
		names, err := m.KernelNames()
		for i, name := range names[:min(len(names), len(space))] {
			k, err := m.kernel(name)
			if err != nil {
				return err
			}
			space[i] = k.handle
		}
		return err
	})
}

func (*thread) hipKernelGetLibrary(out *handle, h handle) error {
	k, err := kernels.get(h)
	if err != nil || k.module.handle == 0 {
		return errInvalidValue
	}
	*out = k.module.handle
	return nil
}

func (t *thread) hipKernelGetName(name *address, h handle) error {
	return require(t.rocgoKernelName(name, h) == nil)
}
