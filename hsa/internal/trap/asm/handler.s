// The second-level trap handler, for gfx9 to gfx12. It lives in a directory of
// its own because Go would take it for Go assembly.
//
// The kernel's first-level handler (cwsr_trap_handler_gfx*.asm in amdkfd) deals
// with preemption, and jumps here for everything else with
//
//   ttmp[0:1]    the PC in 48 bits, and above them why the wave trapped
//   ttmp12       STATUS (gfx12: STATE_PRIV) as the program had it
//   ttmp[14:15]  the TMA that SET_TRAP_HANDLER was given
//
// and ttmp[2:5] free for use. A wave that is to resume keeps all its other
// registers. One that has failed never runs again, so its registers are free too.

.set GENERATION, .amdgcn.gfx_generation_number * 10 + .amdgcn.gfx_generation_minor
.set GFX9_4,  94
.set GFX10_1, 101
.set GFX10_3, 103
.set GFX11,   110
.set GFX12,   120

// Where in the TMA page the trap.Record goes.
.set TMA_PC, 0

// The operands of s_trap that LLVM emits.
.set TRAP_ID_ABORT, 2
.set TRAP_ID_DEBUG, 3

// The interrupt carries the queue's doorbell in ten bits and above them
// KFD_EC_MASK of each exception (KFD_DEBUG_TRAP_CODE in kfd_int_process_v*.c).
.set DOORBELL_MASK,          0x3ff
.set EC_ABORT,               0x400 << 0
.set EC_TRAP,                0x400 << 1
.set EC_MATH_ERROR,          0x400 << 2
.set EC_ILLEGAL_INSTRUCTION, 0x400 << 3
.set EC_MEMORY_VIOLATION,    0x400 << 4
.set EC_APERTURE_VIOLATION,  0x400 << 5

// Bit numbers, and s_bfe operands: the width above 16 bits, the position below.
.set PC_HI_ADDRESS_MASK, 0xffff
.set STATUS_NO_VGPRS,    24
.if GENERATION < GFX12
  .set PC_HI_TRAP_ID,            (8 << 16) | 16
  .set PC_HI_HOST_TRAP,          24
  .set STATUS_HALT,              13
  .set FLAG_MEM_VIOL,            8
  .set FLAG_ILLEGAL_INSTRUCTION, 11
  .set FLAG_XNACK_ERROR,         28
.else
  .set PC_HI_TRAP_ID,            (4 << 16) | 28
  .set PC_HI_SCHED_MODE,         (2 << 16) | 26
  .set STATUS_HALT,              14
  .set FLAG_MEM_VIOL,            4
  .set FLAG_ILLEGAL_INSTRUCTION, 6
  .set FLAG_XNACK_ERROR,         12
.endif

.macro wait_for_scalar_memory
  .if GENERATION < GFX12
    s_waitcnt lgkmcnt(0)
  .else
    s_wait_kmcnt 0
  .endif
.endm

// Adds an exception to ttmp3 if SCC is set.
.macro raise_if_scc exception
  s_cselect_b32 ttmp5, \exception, 0
  s_or_b32 ttmp3, ttmp3, ttmp5
.endm

// Sets ttmp3 to the exceptions that the hardware has flagged.
.macro read_exceptions
  .if GENERATION < GFX12
    s_getreg_b32 ttmp2, hwreg(HW_REG_TRAPSTS)
  .else
    s_getreg_b32 ttmp2, hwreg(HW_REG_EXCP_FLAG_PRIV)
  .endif
  // A failed translation sets both flags, an address outside every aperture only one.
  s_bitcmp1_b32 ttmp2, FLAG_MEM_VIOL
  s_cselect_b32 ttmp3, EC_APERTURE_VIOLATION, 0
  s_bitcmp1_b32 ttmp2, FLAG_XNACK_ERROR
  s_cselect_b32 ttmp3, EC_MEMORY_VIOLATION, ttmp3
  s_bitcmp1_b32 ttmp2, FLAG_ILLEGAL_INSTRUCTION
  raise_if_scc EC_ILLEGAL_INSTRUCTION

  // The seven arithmetic flags accumulate always, and count only where enabled.
  .if GENERATION < GFX12
    s_getreg_b32 ttmp4, hwreg(HW_REG_MODE, 12, 7)
  .else
    s_getreg_b32 ttmp2, hwreg(HW_REG_EXCP_FLAG_USER)
    s_getreg_b32 ttmp4, hwreg(HW_REG_TRAP_CTRL, 0, 7)
  .endif
  s_and_b32 ttmp2, ttmp2, ttmp4
  raise_if_scc EC_MATH_ERROR
.endm

// Stores the PC and the exceptions of ttmp3 in the TMA page, and waits until they are there.
.macro store_pc
  s_cmp_eq_u64 ttmp[14:15], 0
  s_cbranch_scc1 .Lstored
  s_mov_b32 ttmp4, ttmp0
  s_and_b32 ttmp5, ttmp1, PC_HI_ADDRESS_MASK
  s_lshl_b32 ttmp2, ttmp3, 6                    // from above the doorbell to above the PC
  s_or_b32 ttmp5, ttmp5, ttmp2
  .if GENERATION < GFX10_3
    // Vector stores fail here after an XNACK error (SAVE_AFTER_XNACK_ERROR in the
    // kernel's handler), and scalar ones must be awaited singly (ACK_SQC_STORE).
    s_store_dwordx2 ttmp[4:5], ttmp[14:15], TMA_PC glc
    wait_for_scalar_memory
    s_dcache_wb
    wait_for_scalar_memory
  .else
    // There are no scalar stores from gfx10.3 on.
    .if GENERATION < GFX11
      // Vector arithmetic stays disabled until its exception is cleared.
      v_clrexcp
    .else
      // A wave near its end may have given up its vector registers.
      s_getreg_b32 ttmp2, hwreg(HW_REG_STATUS)
      s_bitcmp1_b32 ttmp2, STATUS_NO_VGPRS
      s_cbranch_scc1 .Lstored
    .endif
    s_mov_b32 exec_lo, 1
    s_mov_b32 exec_hi, 0
    v_mov_b32 v0, ttmp4
    v_mov_b32 v1, ttmp5
    v_mov_b32 v2, 0
    .if GENERATION < GFX12
      global_store_dwordx2 v2, v[0:1], ttmp[14:15] offset:TMA_PC glc slc
      s_waitcnt_vscnt null, 0
    .else
      // Older kernels leave the program's scheduling mode on, which may lack interlocks.
      s_wait_alu 0
      global_store_b64 v2, v[0:1], ttmp[14:15] offset:TMA_PC scope:SCOPE_SYS
      s_wait_storecnt 0
    .endif
  .endif
.Lstored:
.endm

// Sets ttmp2 to the doorbell ID of the wave's queue.
.macro read_doorbell
  .if GENERATION < GFX11
    // The answer arrives in EXEC at some later time, and clears the top bit.
    s_mov_b32 exec_lo, 0x80000000
    s_sendmsg sendmsg(MSG_GET_DOORBELL)
.Lawait_doorbell:
    s_nop 7
    s_bitcmp1_b32 exec_lo, 31
    s_cbranch_scc1 .Lawait_doorbell
    s_and_b32 ttmp2, exec_lo, DOORBELL_MASK
  .else
    s_sendmsg_rtn_b32 ttmp2, sendmsg(MSG_RTN_GET_DOORBELL)
    wait_for_scalar_memory
    s_and_b32 ttmp2, ttmp2, DOORBELL_MASK
  .endif
.endm

// Puts back the state of instruction replay, which the first level moved from
// IB_STS to the top of a trap register (save_and_clear_ib_sts).
.macro restore_replay_state
  .if GENERATION < GFX10_1
    .if GENERATION < GFX9_4
      s_lshr_b32 ttmp2, ttmp11, 26
    .else
      s_lshr_b32 ttmp2, ttmp13, 26
    .endif
    s_lshl_b32 ttmp2, ttmp2, 15                 // FIRST_REPLAY and RCNT
    s_setreg_b32 hwreg(HW_REG_IB_STS), ttmp2
  .elseif GENERATION < GFX10_3
    s_bfe_u32 ttmp2, ttmp11, (7 << 16) | 24
    s_lshl_b32 ttmp2, ttmp2, 15                 // FIRST_REPLAY and RCNT
    s_lshr_b32 ttmp3, ttmp11, 31
    s_lshl_b32 ttmp3, ttmp3, 25                 // REPLAY_W64H
    s_or_b32 ttmp2, ttmp2, ttmp3
    s_setreg_b32 hwreg(HW_REG_IB_STS), ttmp2
  .endif
.endm

.text
.p2align 8
.globl handler
.type handler, @object
handler:
  read_exceptions

  .if GENERATION < GFX12
    // A trap sent by the host has an ID too, but no s_trap to step over.
    s_bitcmp1_b32 ttmp1, PC_HI_HOST_TRAP
    s_cbranch_scc1 .Lresume_unless_failed
  .endif
  s_bfe_u32 ttmp2, ttmp1, PC_HI_TRAP_ID
  s_cbranch_scc1 .Lexplicit_trap
  .if GENERATION < GFX12
    // Resuming after a cause that is not understood would only trap again.
    s_cmp_eq_u32 ttmp3, 0
    raise_if_scc EC_TRAP
  .endif
.Lresume_unless_failed:
  s_cmp_eq_u32 ttmp3, 0
  s_cbranch_scc1 .Lleave
  s_branch .Lfail

.Lexplicit_trap:
  s_cmp_eq_u32 ttmp2, TRAP_ID_DEBUG
  s_cbranch_scc0 .Lfatal_trap
  s_add_u32 ttmp0, ttmp0, 4
  s_addc_u32 ttmp1, ttmp1, 0
  s_branch .Lresume_unless_failed

.Lfatal_trap:
  s_cmp_eq_u32 ttmp2, TRAP_ID_ABORT
  raise_if_scc EC_ABORT
  s_cmp_lg_u32 ttmp2, TRAP_ID_ABORT
  raise_if_scc EC_TRAP

.Lfail:
  store_pc
  read_doorbell
  s_or_b32 m0, ttmp3, ttmp2
  s_nop 0                                       // a wait state between writing M0 and sending it
  s_sendmsg sendmsg(MSG_INTERRUPT)
  wait_for_scalar_memory

  // The wave halts outside the handler, where it can still be preempted. Saving
  // its context fails if it is halted at an s_endpgm, so it moves to a safe place.
  s_bitset1_b32 ttmp12, STATUS_HALT
  s_getpc_b64 ttmp[0:1]
.Lhere:
  s_add_u32 ttmp0, ttmp0, .Lparked - .Lhere
  s_addc_u32 ttmp1, ttmp1, 0

.Lleave:
  restore_replay_state
  .if GENERATION >= GFX12
    s_bfe_u32 ttmp2, ttmp1, PC_HI_SCHED_MODE
    s_lshr_b32 ttmp12, ttmp12, 9
  .endif
  s_and_b32 ttmp1, ttmp1, PC_HI_ADDRESS_MASK
  // EXECZ and VCCZ cannot be set directly. The status goes last, as it holds SCC.
  s_and_b64 exec, exec, exec
  s_and_b64 vcc, vcc, vcc
  .if GENERATION < GFX12
    s_setreg_b32 hwreg(HW_REG_STATUS), ttmp12
  .else
    s_setreg_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), ttmp2
    // Only SCC to POISON_ERR: a barrier may have completed meanwhile.
    s_setreg_b32 hwreg(HW_REG_STATE_PRIV, 9, 7), ttmp12
  .endif
  s_rfe_b64 ttmp[0:1]

.Lparked:
  s_sethalt 1
  s_branch .Lparked
.size handler, . - handler
