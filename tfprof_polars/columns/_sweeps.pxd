cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

@cython.locals(last=int32_t[::1])
cpdef void keep_outermost(
    const int32_t[::1] kind, const int32_t[::1] activity_of_kind, const int32_t[::1] line, const int32_t[::1] step,
    const int64_t[::1] start, const int64_t[::1] duration, uint8_t[::1] kept)

cpdef void list_work(
    const int32_t[::1] rows, const int32_t[::1] kind, const int32_t[::1] activity_of_kind, const int64_t[::1] start,
    const int64_t[::1] duration, int32_t[::1] listed_activity, int64_t[::1] listed_start, int64_t[::1] listed_end)

@cython.locals(
    cursor=int64_t[::1], until=int64_t[:, ::1], is_interval=bint, row=int64_t, current=int64_t, now=int64_t,
    at=int64_t)
cpdef void share_out(
    const int64_t[::1] order, const int32_t[::1] step, const int32_t[::1] activity, const int64_t[::1] start,
    const int64_t[::1] end, const int64_t[::1] step_start, const int64_t[::1] step_end, int64_t[:, ::1] totals)

@cython.locals(current=int64_t, column=int64_t, is_whole=bint)
cpdef void add_by_step(
    const int32_t[::1] rows, const int32_t[::1] device, const int32_t[::1] step, const int32_t[::1] activity,
    const int64_t[::1] start, const int64_t[::1] duration, const int64_t[::1] own_time, const int64_t[::1] step_end,
    int64_t[:, :, ::1] totals, uint8_t[::1] is_crossing)

@cython.locals(latest=int32_t[::1], ran_in=int32_t[::1], is_new=bint, is_opening=bint)
cpdef void find_executions(
    const int64_t[::1] order, const int32_t[::1] op, const int32_t[::1] kernel, const int64_t[::1] scope,
    const int32_t[::1] step, const uint8_t[::1] follows_itself, const uint8_t[::1] is_xla,
    const uint8_t[::1] has_several_kernels, int32_t[::1] first)

@cython.locals(latest=int32_t[::1], count=int64_t, at=int64_t, far=int64_t)
cpdef int64_t add_up(
    const int32_t[::1] kind, const int32_t[::1] variant, const int64_t[::1] start, const int64_t[::1] duration,
    const int64_t[::1] own_time, const int64_t[::1] occurrences, const int64_t[::1] least_time,
    const uint8_t[::1] flaws, int32_t[::1] first, int64_t[:, ::1] totals)

@cython.locals(first=int64_t, stretch=int64_t)
cpdef void list_by_stretch(
    const int32_t[::1] rows, const int64_t[::1] start, const int64_t[::1] duration, const int64_t[::1] edges,
    int64_t[::1] next_place, int32_t[::1] listed)
