//! Filling a large new block costs more in page faults than in work, unless the kernel is asked for huge pages.

const HUGE_PAGE_BYTES: usize = 2 << 20;

pub fn ask_for<T>(block: *mut T, length: usize) -> *mut T {
    let before = block.addr().wrapping_neg() % HUGE_PAGE_BYTES;
    let whole_pages = length.saturating_sub(before) / HUGE_PAGE_BYTES;
    if whole_pages > 0 && !block.is_null() {
        let start = block.wrapping_byte_add(before).cast();
        // SAFETY: this advice changes no contents, whatever the address. A kernel that refuses it is only slower.
        unsafe { libc::madvise(start, whole_pages * HUGE_PAGE_BYTES, libc::MADV_HUGEPAGE) };
    }
    block
}

pub fn vec_with_capacity(capacity: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(capacity);
    ask_for(bytes.as_mut_ptr(), capacity);
    bytes
}
