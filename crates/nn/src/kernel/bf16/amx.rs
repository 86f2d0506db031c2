//! The sums of a square of 32 by 32 on Intel's tile registers (AMX).
//!
//! Tiles 0 to 3 hold the square, 4 and 5 the left operand, and 6 and 7 the right. Stable Rust has no intrinsics
//! for them, and never uses them itself.
#![allow(unsafe_code)]

use std::arch::asm;
use std::marker::PhantomData;
use std::sync::LazyLock;

use super::pack::{Sums, Tile};

/// Proof that this process may use the tiles.
#[derive(Clone, Copy, Debug)]
pub(super) struct Amx(());

/// This thread's tiles, each of 16 rows of 64 bytes.
pub(super) struct Tiles(PhantomData<*const ()>);

impl Amx {
    pub(super) fn detect() -> Option<Self> {
        static IS_USABLE: LazyLock<bool> = LazyLock::new(|| {
            let features = raw_cpuid::CpuId::new().get_extended_feature_info();
            features.is_some_and(|own| own.has_amx_tile() && own.has_amx_bf16()) && ask_for_tiles()
        });
        IS_USABLE.then_some(Self(()))
    }

    /// A thread has one set, so the last must have been dropped.
    pub(super) fn tiles(self) -> Tiles {
        let mut shapes = [0_u8; 64];
        shapes[0] = 1;
        for tile in 0..8 {
            (shapes[16 + 2 * tile], shapes[48 + tile]) = (64, 16);
        }
        // SAFETY: `self` shows that the instruction may be used, and it reads the 64 bytes of `shapes`.
        unsafe {
            asm!("ldtilecfg [{}]", in(reg) &shapes, options(nostack, readonly, preserves_flags))
        };
        Tiles(PhantomData)
    }
}

/// Linux saves the tiles only for a process that has asked.
#[cfg(target_os = "linux")]
fn ask_for_tiles() -> bool {
    const ARCH_REQ_XCOMP_PERM: libc::c_long = 0x1023;
    const XFEATURE_XTILEDATA: libc::c_long = 18;
    // SAFETY: this request takes no pointer.
    unsafe { libc::syscall(libc::SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA) == 0 }
}

#[cfg(not(target_os = "linux"))]
fn ask_for_tiles() -> bool {
    false
}

impl Tiles {
    /// The product of two packed bands.
    #[inline(always)]
    pub(super) fn sum(&mut self, out: &mut Sums, a: &[[Tile; 2]], b: &[[Tile; 2]]) {
        // SAFETY: `self` shows that the tiles have their shapes. Each load reads one `Tile`, and each store
        // writes a quarter of `out`, whose rows are 128 bytes apart.
        unsafe {
            asm!(
                "tilezero tmm0",
                "tilezero tmm1",
                "tilezero tmm2",
                "tilezero tmm3",
                out("tmm0") _,
                out("tmm1") _,
                out("tmm2") _,
                out("tmm3") _,
                options(nostack, nomem, preserves_flags)
            );
            for (a, b) in a.iter().zip(b) {
                asm!(
                    "tileloadd tmm4, [{a} + {row}]",
                    "tileloaddt1 tmm6, [{b} + {row}]",
                    "tdpbf16ps tmm0, tmm4, tmm6",
                    "tileloaddt1 tmm7, [{b} + {row} + 1024]",
                    "tdpbf16ps tmm1, tmm4, tmm7",
                    "tileloadd tmm5, [{a} + {row} + 1024]",
                    "tdpbf16ps tmm2, tmm5, tmm6",
                    "tdpbf16ps tmm3, tmm5, tmm7",
                    a = in(reg) a,
                    b = in(reg) b,
                    row = in(reg) 64_usize,
                    out("tmm0") _,
                    out("tmm1") _,
                    out("tmm2") _,
                    out("tmm3") _,
                    out("tmm4") _,
                    out("tmm5") _,
                    out("tmm6") _,
                    out("tmm7") _,
                    options(nostack, readonly, preserves_flags)
                );
            }
            asm!(
                "tilestored [{out} + {row}], tmm0",
                "tilestored [{out} + {row} + 64], tmm1",
                "tilestored [{out} + {row} + 2048], tmm2",
                "tilestored [{out} + {row} + 2112], tmm3",
                out = in(reg) out,
                row = in(reg) 128_usize,
                options(nostack, preserves_flags)
            );
        }
    }
}

impl Drop for Tiles {
    fn drop(&mut self) {
        // SAFETY: `self` shows that the instruction may be used.
        unsafe { asm!("tilerelease", options(nostack, nomem, preserves_flags)) };
    }
}
