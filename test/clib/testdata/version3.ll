; A kernel for the llc of LLVM 14, which can still write code object version 3.
target triple = "amdgcn-amd-amdhsa"

declare i32 @llvm.amdgcn.workitem.id.x()

define amdgpu_kernel void @add_index(i32 addrspace(1)* %out, i32 %base) {
  %index = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr i32, i32 addrspace(1)* %out, i32 %index
  %sum = add i32 %base, %index
  store i32 %sum, i32 addrspace(1)* %place
  ret void
}
