"""What the names in a capture mean. `frameworks` works that out, and every later step reads only these types."""

from enum import IntEnum, IntFlag, StrEnum, auto

from msgspec import Struct


class CallKind(IntEnum):
    OTHER = 0
    LAUNCH = 1
    COPY = 2
    COPY_ASYNC = 3
    MEMSET = 4
    PREFETCH = 5
    SYNC_DEVICE = 6
    SYNC_STREAM = 7
    SYNC_EVENT = 8
    POLL = 9
    RECORD = 10
    WAIT_EVENT = 11
    ALLOC = 12
    ALLOC_HOST = 13
    FREE = 14
    FREE_HOST = 15
    POOL = 16  # stream-ordered allocation and freeing, which never wait for the device
    INIT = 17
    SHUTDOWN = 18
    PROFILER = 19
    HOST_FUNCTION = 20  # queues a function that the host runs when its stream gets there


SYNCS = (CallKind.SYNC_DEVICE, CallKind.SYNC_STREAM, CallKind.SYNC_EVENT)
COPIES = (CallKind.COPY, CallKind.COPY_ASYNC)
ALLOCS = (CallKind.ALLOC, CallKind.ALLOC_HOST)
FREES = (CallKind.FREE, CallKind.FREE_HOST)
SUBMITS = (CallKind.LAUNCH, CallKind.MEMSET, CallKind.PREFETCH, *COPIES)
DOES_WORK = (*SUBMITS, *SYNCS, *ALLOCS, *FREES, CallKind.POOL, CallKind.SHUTDOWN, CallKind.PROFILER)


class Direction(IntEnum):
    NONE = 0  # a kernel or a memset
    TO_DEVICE = 1
    TO_HOST = 2
    ON_DEVICES = 3  # within one GPU, or between two where the profiler does not say so
    ON_HOST = 4
    UNKNOWN = 5
    TO_PEER = 6


class KernelRole(IntEnum):
    COMPUTE = 0
    COLLECTIVE = 1
    POINT_TO_POINT = 2  # a send and its receive, which involve two ranks only


class KernelCategory(IntEnum):
    OTHER = 0
    MATMUL = 1
    CONVOLUTION = 2
    ATTENTION = 3
    ELEMENTWISE = 4
    REDUCTION = 5
    COMMUNICATION = 6


PRODUCTS = (KernelCategory.MATMUL, KernelCategory.CONVOLUTION, KernelCategory.ATTENTION)


class Precision(IntEnum):
    UNKNOWN = 0
    FP32 = 1
    TF32 = 2
    FP16 = 3
    BF16 = 4
    FP8 = 5
    INT8 = 6


HALF = (Precision.FP16, Precision.BF16)
FULL = (Precision.FP32, Precision.TF32)


class Role(IntFlag):
    """What a range, or a layer of an engine, stands for. It can have several roles."""

    NONE = 0
    LOOP = auto()
    PROFILER_STEP = auto()  # a profiler's own mark of one iteration
    NAMED_STEP = auto()  # called a step, an iteration or a frame
    NAMED_TASK = auto()  # called a batch, an inference or a request
    LOADS_INPUT = auto()
    PREPARES_INPUT = auto()
    DATA_LOADER = auto()
    LOADS_IN_WORKERS = auto()  # a loader that only collects what other processes prepared
    LIBRARY_CODE = auto()  # a Python function that is not the user's
    INTERNAL = auto()  # an operator that only other operators call
    BACKWARD = auto()
    MODULE = auto()
    OPERATOR = auto()  # one that stands for a layer where no modules were recorded
    DNN_CALL = auto()
    ENGINE = auto()  # any range of an inference engine's
    ENQUEUE = auto()  # one run of an engine
    REFORMAT = auto()
    HANDOVER = auto()  # between parts of an engine
    DLA_HANDOVER = auto()
    DLA_WAIT = auto()  # a DLA runs by itself, so its time shows in the layer that takes its output
    SUBGRAPH = auto()
    DLA_SUBGRAPH = auto()
    CODEC_CALL = auto()
    SERVING_STEP = auto()  # a serving engine's own mark of one step of its model
    REQUEST = auto()
    COMPILED = auto()
    COMPILING = auto()  # a compiler, or its autotuner, at work
    COMMUNICATES = auto()
    MARKED_REQUEST = auto()  # by the user. A function called request may as well send one


class Purpose(IntEnum):
    """What a kernel or a range is there for, where its name says more than its category."""

    NONE = 0
    MATRIX_VECTOR = auto()  # a product with one row or a few, which reads a weight to use it once
    KV_CACHE = auto()  # work that only a model which generates tokens has
    SAMPLING = auto()
    SCHEDULING = auto()
    ROUTING = auto()  # of tokens to experts
    OPTIMIZER = auto()
    FUSED_OPTIMIZER = auto()
    BATCH_STATISTICS = auto()  # batch norm as in training
    DROPOUT = auto()
    COPYING = auto()  # of a tensor, to another type or order
    LAYOUT = auto()  # a library's own conversion between NCHW and NHWC
    ALL_REDUCE = auto()
    SHARDING = auto()  # a reduce-scatter
    MPI = auto()
    FETCHING = auto()  # of one item of a data set
    COMPILED_REGION = auto()  # a function under torch.compile, or the rest of one after a graph break
    COMPILED_GRAPH = auto()
    COLLECTING = auto()  # of garbage
    RESUMING = auto()  # the Python frame that goes on after a graph break


class Compiler(StrEnum):
    """One that makes GPU code while the program runs."""

    INDUCTOR = "torch.compile"
    TORCHSCRIPT = "TorchScript"
    TRITON = "Triton"
    XLA = "JAX"
    NUMBA = "Numba"
    CUPY = "CuPy"
    JULIA = "Julia"
    DRIVER = "PTX"


class StepKind(StrEnum):
    PREFILL = auto()
    DECODE = auto()
    MIXED = auto()
    OTHER = auto()


class ServingStep(Struct, frozen=True):
    family: str
    kind: StepKind
    tokens: int | None


class WaitReason(IntEnum):
    """What a thread that is not running waits for."""

    NONE = 0
    DATA = 1  # a file, a pipe or a socket
    TIMER = 2
    DEVICE = 3
    CAMERA = 4
    DECODER = 5
    ENCODER = 6
    THREAD = 7  # a queue, a condition, a future or a join
    LOCK = 8
    GIL = 9
    CORE = 10  # it is ready to run
    UNKNOWN = 11
    AWAIT = 12  # an asyncio task is suspended


class SocketCall(IntEnum):
    """What a call of the system has to do with a server's requests."""

    NONE = 0
    ACCEPT = 1
    EVENT_LOOP = 2
    RECEIVE = 3
    POLL = 4  # a camera's driver and a data loader wait in this way too


CODECS = (WaitReason.DECODER, WaitReason.ENCODER)


class Stack(StrEnum):
    """What the user writes their GPU code with. The values are as the manual names them."""

    CUDA = "CUDA C++"
    PYTHON = "Python"
    PYTORCH = "PyTorch"
    TENSORRT = "TensorRT"
    CUPY = "CuPy"


class KernelName(Struct, frozen=True):
    function: str  # without its return type, namespaces, templates and parameters
    placeless: str  # the function, less the line that a compiler may add to its name
    label: str  # short, and unlike that of any other kernel in the capture
    key: str  # the same whichever profiler demangled it
    role: KernelRole
    precision: Precision
    category: KernelCategory
    is_softmax: bool
    is_misaligned: bool  # a library's fallback for rows that are no multiple of 16 bytes
    is_compiled: bool  # a compiler made it, by fusing operators
    is_of_training: bool
    is_double: bool
    is_quantised: bool  # its weights have 8 bits or fewer
    is_of_server: bool  # it belongs to an engine that serves language models
    is_of_library: bool  # its source is not the user's
    is_of_directive: bool  # OpenACC or OpenMP made it
    purpose: Purpose
    compiler: Compiler | None


class RangeName(Struct, frozen=True):
    family: str  # less its counter, so that "step 7" and "step 8" are one thing
    placeless: str  # the family, less the file and line that our instrumentation adds
    label: str  # less what a framework puts before every such name
    roles: Role
    noun: str  # what to call an iteration that this range marks
    layer_type: str | None
    function: str  # only the function's own name, where the range is one
    waits_for: WaitReason
    step: ServingStep | None
    purpose: Purpose
    compiler: Compiler | None  # that is at work in it
    can_be_fused: bool  # it is the step of an optimizer that PyTorch has a fused form of


class Frame(Struct, frozen=True):
    file: str
    line: int
    function: str


class Peaks(Struct, frozen=True):
    flops_per_second: dict[Precision, float]
    bytes_per_second: float


class OperatorCall(Struct, frozen=True):
    """An operator with the shapes that it was given. Without shapes, its work is unknown."""

    name: str
    category: KernelCategory | None
    is_whole: bool  # whatever runs inside it does its work
    is_batched: bool = False  # a matrix product for each of several heads or items
    shapes: str | None = None
    dtype: str | None = None
    precision: Precision = Precision.UNKNOWN
    flops: int | None = None
    size_bytes: int | None = None  # read and written, if each input and output crosses once
    rows: int | None = None  # of a product's input: a convolution's batch, or a matrix's rows
    weight: str | None = None  # the shape that those meet
    is_misaligned: bool = False  # a row of one of its matrices is no multiple of 16 bytes


class Collective(Struct, frozen=True):
    name: str
    group: str | None


class DeviceTraits(Struct, frozen=True):
    model: str = ""  # the same whichever profiler named it
    is_jetson: bool = False
    is_old_jetson: bool = False  # a Nano, TX1 or TX2
    has_dla: bool | None = False  # None for an Orin that may be an NX, which has one, or a Nano
    has_fast_half: bool | None = None
    peaks: Peaks | None = None


class Meaning(Struct, frozen=True):
    """What is known by name, for summaries and engines as well as for events."""

    calls: dict[str, CallKind] = {}
    graph_launches: frozenset[str] = frozenset()  # among those calls
    capture_edges: dict[str, int] = {}  # 1 for a call that begins a graph's capture, -1 to end
    has_old_launches: bool = False  # as the runtime made them before CUDA 9.2
    is_from_nvprof: bool = False
    compiler_processes: frozenset[int] = frozenset()
    compiler_stacks: dict[int, Compiler] = {}  # among the stacks in `samples`
    kernels: dict[str, KernelName] = {}
    ranges: dict[str, RangeName] = {}
    families: list[str] = []  # what `ranges.family` refers to
    libraries: list[str] = []  # what `ranges.library` refers to
    devices: list[DeviceTraits] = []
    board: DeviceTraits = DeviceTraits()  # by the board's model
    engine_types: frozenset[Precision] = frozenset()  # those that an engine was built to use, or is seen to
    backward_threads: frozenset[int] = frozenset()  # those whose names say that they run backward passes
    tool_threads: frozenset[int] = frozenset()  # a profiler's or the driver's own
    camera_threads: frozenset[int] = frozenset()
    server_threads: frozenset[int] = frozenset()  # those that a web server names as its own
    frames: dict[int, tuple[Frame, ...]] = {}  # of each stack in `lines`, the user's
    functions: dict[int, tuple[str, ...]] = {}  # of each stack in `samples`
    elements: dict[int, str] = {}  # of a pipeline, by the name or domain of their ranges
    folded_functions: frozenset[str] = frozenset()  # as frames name them
    stack: Stack = Stack.CUDA
    operators: list[OperatorCall] = []  # what `ranges.operator` refers to
    collectives: dict[int, Collective] = {}  # of each text in `work.collective`
    socket_calls: dict[int, SocketCall] = {}  # by name, in `os_calls` and `off_cpu`

    def label(self, name: str) -> str:
        """A kernel's short name. Any other name is short already."""
        return self.kernels[name].label if name in self.kernels else name
