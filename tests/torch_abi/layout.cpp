// Compiles only if the plugin's C view of PyTorch's types agrees with a release's own headers.
#include <ATen/record_function.h>
#include <c10/core/Allocator.h>
#include <c10/core/Stream.h>

#include "plugin/sources/torch/abi.h"

#define SAME_SIZE(theirs, ours) static_assert(sizeof(theirs) == sizeof(ours))
#define SAME_PLACE(theirs, member, ours, field)                                                    \
    static_assert(offsetof(theirs, member) == offsetof(ours, field))

SAME_SIZE(c10::Device, vt_torch_device);
SAME_PLACE(c10::Device, index_, vt_torch_device, index);
static_assert(int(c10::DeviceType::CUDA) == VT_TORCH_CUDA);

SAME_SIZE(c10::Stream, vt_torch_stream);
SAME_PLACE(c10::Stream, id_, vt_torch_stream, id);
static_assert(offsetof(c10::DataPtr, ptr_.data_) == 0);

SAME_SIZE(at::RecordFunctionCallback, vt_torch_callback);
SAME_PLACE(at::RecordFunctionCallback, start_, vt_torch_callback, start);
SAME_PLACE(at::RecordFunctionCallback, end_, vt_torch_callback, end);
SAME_PLACE(at::RecordFunctionCallback, sampling_prob_, vt_torch_callback, probability);
SAME_PLACE(at::RecordFunctionCallback, scopes_, vt_torch_callback, scopes);
SAME_PLACE(at::RecordFunctionCallback, needs_inputs_, vt_torch_callback, needs_inputs);
static_assert(std::is_trivially_copyable_v<at::RecordFunctionCallback>);

static_assert(int(at::RecordScope::FUNCTION) == VT_TORCH_SCOPE_FUNCTION);
static_assert(int(at::RecordScope::BACKWARD_FUNCTION) == VT_TORCH_SCOPE_BACKWARD);
static_assert(int(at::RecordScope::USER_SCOPE) == VT_TORCH_SCOPE_USER);

static_assert(offsetof(at::RecordFunction, sequence_nr_) == VT_TORCH_SEQUENCE_WORD * 8);
