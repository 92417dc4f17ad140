//! Everything that crosses between Rust and C++. A struct here mirrors the documented one that it
//! is named after.

use crate::api::*;
use crate::array::*;
use crate::block::*;
use crate::broadcasts::*;
use crate::callbacks::*;
use crate::environment::*;
use crate::host::{Encoding, new_encoding};
use crate::payload::*;
use crate::place::*;
use crate::plan::*;
use crate::run::*;
use crate::state::*;
use crate::worker::*;

pub use bridge::*;

#[cxx::bridge(namespace = "parhive::ffi")]
mod bridge {
    enum Shape {
        Undefined,
        Array,
        HandleObject,
        Opaque,
    }

    struct VariableFacts {
        shape: Shape,
        global: bool,
        is_scalar: bool,
        scalar: f64,
    }

    enum FunctionKind {
        BuiltIn,
        Script,
        Other,
    }

    unsafe extern "C++" {
        include!("bridge/include/host.h");

        fn interrupted() -> bool;
        fn print(is_stderr: bool, text: &[u8]);
        fn warn(id: &str, message: &str);
        fn variable_facts(name: &str) -> VariableFacts;
        fn function_kind(name: &str) -> FunctionKind;
        fn variable_bytes(name: &str) -> u64;
        fn variable_holds_handle(name: &str) -> bool;
        fn is_open_file(identifier: f64) -> bool;
        /// False if it has failed.
        fn encode(source: &Source, wants_mentions: bool, into: &mut Encoding) -> bool;
        fn inspect(value: &Value, in_outline: bool, into: &mut Value) -> bool;
        /// These give the number of a kept value, or 0 if they have failed.
        fn keep_arguments(source: &Source) -> u64;
        fn keep_value(value: &Value) -> u64;
        fn invoke(function: &Value, arguments: &Value, outputs: i32, raised: &mut Raised) -> u64;
        fn invoke_set_up(function: &Value, raised: &mut Raised) -> u64;
        fn invoke_builtin(name: &Value, arguments: &Value, outputs: i32) -> u64;
        /// Folders, with colons between them.
        fn load_path() -> Vec<u8>;
        fn octave_prefix() -> Vec<u8>;
    }

    // Payloads

    extern "Rust" {
        type Writer;
        fn new_writer() -> Box<Writer>;
        fn write(self: &mut Writer, bytes: &[u8]) -> Result<()>;

        fn copy_bytes(bytes: &[u8]) -> Vec<u8>;

        type View;
        fn view_of(bytes: &[u8]) -> Box<View>;
        /// Fails if the payload could not be mapped.
        fn bytes(self: &View) -> Result<&[u8]>;
        fn is_mapped(self: &View) -> bool;
        fn share(self: &View) -> Box<View>;

        fn check_size(dims: &[u64]) -> Result<()>;
        fn fill_range(base: f64, step: f64, limit: f64, elements: &mut [f64]);
    }

    // Syntax and planning

    #[derive(Clone)]
    struct Slice {
        name: String,
        read: bool,
        written: bool,
        reads_elements: bool,
        spans: Vec<bool>,
        position: u32,
        offset: i64,
        in_try: bool,
        probed_fields: Vec<String>,
        lookup: String,
        set_fields: Vec<String>,
    }

    enum Operator {
        Call,
        Plus,
        Minus,
        Times,
        Mtimes,
        And,
        Or,
        Horzcat,
        Vertcat,
        Min,
        Max,
    }

    #[derive(Clone, Copy)]
    struct Step {
        operation: Operator,
        prepends: bool,
    }

    #[derive(Clone)]
    struct Update {
        line: u32,
        in_try: bool,
        steps: Vec<Step>,
        function: String,
    }

    #[derive(Clone)]
    struct Reduction {
        name: String,
        updates: Vec<Update>,
    }

    #[derive(Clone, Default)]
    struct LoopCode {
        source: Vec<u8>,
        variable: String,
        guarded: Vec<String>,
        slices: Vec<Slice>,
        reductions: Vec<Reduction>,
        globals: Vec<String>,
        doubt: String,
    }

    #[derive(Default)]
    struct PlanFacts {
        /// If not empty, why the loop must run serially; the rest is then empty.
        refusal: String,
        code: LoopCode,
        broadcast: Vec<String>,
        temporaries: Vec<String>,
        conditional: Vec<String>,
        written: Vec<String>,
    }

    struct Shared {
        depth: usize,
        name: String,
    }

    #[derive(Default)]
    struct Sharing {
        refusal: String,
        needs_frames: bool,
        variables: Vec<Shared>,
    }

    #[derive(Clone)]
    struct LaterRead {
        name: String,
        how: String,
    }

    #[derive(Clone, Default)]
    struct Afterwards {
        reads: Vec<LaterRead>,
        open: Vec<String>,
    }

    enum Class {
        Real,
        Complex,
        Logical,
        Integer,
        Char,
        Cell,
        Other,
    }

    #[derive(Clone, Copy)]
    struct Operand {
        kind: Class,
        element_type: i32,
        sparse: bool,
        rows: i64,
        columns: i64,
        is_matrix: bool,
    }

    extern "Rust" {
        type Tree;
        fn new_tree() -> Box<Tree>;
        /// False if the tree nests too deeply.
        fn open(self: &mut Tree, kind: &str, text: &[u8], line: u32, column: u32) -> Result<bool>;
        fn close(self: &mut Tree);
        fn source(self: &Tree) -> Result<Vec<u8>>;
        fn sharing(file: &Tree, path: &[String], code: &Tree) -> Result<Sharing>;
        fn follow_temporaries(code: &Tree, temporaries: &[String]) -> Result<Afterwards>;
        fn plain_source(parfor: &Tree) -> Result<Vec<u8>>;

        type Plan;
        fn plan_loop(parfor: &Tree) -> Result<Box<Plan>>;
        fn facts(self: &Plan) -> &PlanFacts;
        fn body_name() -> &'static str;
        fn client_file_refusal(which: &str) -> String;
        fn may_fold(step: Step, accumulator: Class, operand: Class) -> bool;
        fn may_join(step: Step, first: &Operand, next: &Operand) -> bool;

        type Mender;
        fn new_mender() -> Box<Mender>;
        fn in_header(self: &Mender) -> bool;
        /// Mends the first `length` bytes in place, and returns their new length.
        fn mend(self: &mut Mender, buffer: &mut [u8], length: usize) -> usize;
    }

    // Shared state and random streams

    enum Touch {
        Read,
        Lookup,
        Probe,
        Set,
        Accumulate,
    }

    enum Fill {
        None,
        SetUp,
        FirstValue,
        Cache,
        Table,
    }

    struct StateUse {
        name: String,
        field: String,
        touch: Touch,
    }

    struct StatementFacts {
        /// The number of nodes that were opened before the statement's.
        node: usize,
        uses: Vec<StateUse>,
        reads_all: bool,
        fill: Fill,
        is_unproven: bool,
        is_direct: bool,
        tested: Vec<String>,
        group: Vec<String>,
        is_nested: bool,
    }

    struct FunctionFacts {
        statements: Vec<StatementFacts>,
        private_names: Vec<String>,
        only_set_up: Vec<String>,
    }

    extern "Rust" {
        fn analyse_state(function: &Tree, globals: &[String]) -> Result<FunctionFacts>;
        fn identifiers(code: &[u8]) -> Vec<String>;
        fn keeps_state_private() -> Result<bool>;
        fn private_state_advice() -> &'static str;
        /// Another thread sets it while a worker waits for an answer.
        fn state_request_flag() -> *const bool;
        /// With that answer, a request for the version does not wait for this thread.
        fn offer_state(version: i64, answer: &[u8]);
        fn withdraw_state(version: i64);
        fn answer_state_requests() -> Result<()>;

        type Ledger;
        fn new_ledger() -> Box<Ledger>;
        fn note_change(self: &mut Ledger, key: &str, field: &str);
        /// `with` gets the changed field.
        fn has_conflict(
            self: &Ledger,
            key: &str,
            field: &str,
            except: &[String],
            with: &mut String,
        ) -> bool;

        /// The ID of the task that this worker runs.
        fn task_number() -> u32;
        fn combine(key: u64, with: u64) -> u64;
        fn digest(bytes: &[u8]) -> u64;
        fn fill_state(key: u64, index: f64, state: &mut [u32]);
    }

    // The public API

    enum ValueKind {
        Nothing,
        Logical,
        Numbers,
        Text,
        Cell,
        Struct,
        Objects,
        Function,
        Encoded,
        Borrowed,
        Kept,
        Item,
        Spread,
        Columns,
        StackedColumns,
        Rows,
        Structs,
        Other,
    }

    struct Value {
        kind: ValueKind,
        is_column: bool,
        numbers: Vec<f64>,
        /// The text, or the name of the class.
        text: Vec<u8>,
        fields: Vec<String>,
        items: Vec<Value>,
        objects: Vec<Handle>,
        /// In place of `objects`, on the way to Rust.
        array: Vec<Array>,
        encoded: Vec<View>,
        kept: Vec<Held>,
    }

    #[derive(Clone, Copy)]
    struct Pick {
        argument: usize,
        /// -1 for the whole argument.
        item: i64,
    }

    enum SourceKind {
        Value,
        Text,
        TextInCell,
        Cell,
        Held,
        Workspace,
        State,
        Settings,
        SharedState,
        Answer,
    }

    struct Source {
        kind: SourceKind,
        picks: Vec<Pick>,
        text: Vec<u8>,
        packages: Vec<String>,
        held: Vec<Value>,
        /// If not 0, the value is a call, and this is the kept state that it is to see.
        state: u64,
        is_set_up: bool,
    }

    extern "Rust" {
        type Encoding;
        fn new_encoding() -> Box<Encoding>;
        fn take_bytes(self: &mut Encoding, from: &mut Writer) -> Result<()>;
        fn mention_words(self: &mut Encoding, text: &[u8]);
        fn mention_all(self: &mut Encoding, of: &Encoding);
        fn mention_file(self: &mut Encoding, path: &[u8]);

        type Handle;
        fn share(self: &Handle) -> Box<Handle>;
        fn identity(self: &Handle) -> u64;
        /// No object, if the class has nothing to fill a gap with.
        fn placeholder(class_name: &str) -> Result<Value>;

        type Array;
        fn new_array(objects: &Value) -> Box<Array>;
        fn push_object(value: &mut Value, object: &Handle);
        fn push_array(value: &mut Value, array: &Array);

        type Held;
        fn number(self: &Held) -> u64;
        fn take_unwanted() -> Vec<u64>;

        fn class_parents(name: &str) -> Result<Vec<String>>;
        /// The object of the class that the struct is a snapshot of.
        fn revive(class_name: &str, snapshot: &Value) -> Result<Value>;

        /// The first word is the `parhive` executable; the rest start a template.
        fn begin_session(words: &CxxVector<CxxString>);
        fn takes_data(function: &str) -> bool;
        fn call(function: &str, arguments: &[Value], outputs: usize) -> Result<Value>;
        fn close_pools() -> Result<()>;

        fn expects_callbacks() -> bool;
        /// For so many seconds.
        fn run_callbacks(seconds: f64) -> Result<()>;
        /// On a worker: after the constants that the client has deleted, or after all.
        fn clean_up(everything: bool) -> Result<()>;
    }

    // The client's side of a pool

    struct LoopLabel {
        name: String,
        first_value: f64,
        step: f64,
        values: Vec<f64>,
        count: u64,
    }

    enum StepKind {
        Cut,
        Commit,
        Raised,
        Serial,
        Finished,
    }

    struct RunStep {
        kind: StepKind,
        first: u64,
        count: u64,
        text: String,
        payload: Box<View>,
    }

    extern "Rust" {
        type Terms;
        /// From what follows the range, if anything does.
        fn loop_terms(given: &[Value]) -> Result<Box<Terms>>;
        fn is_serial(self: &Terms) -> bool;
        fn is_debugged(self: &Terms) -> Result<bool>;
        /// -1 for none.
        fn seed(self: &Terms) -> f64;
        fn has_pool(self: &Terms) -> Result<bool>;
        fn goes_afar(self: &Terms) -> Result<bool>;
        fn pool(self: &Terms, iterations: u64) -> Result<Box<Pool>>;

        type Pool;
        /// Why it cannot take a loop now; empty if it can.
        fn refusal(self: &Pool) -> &'static str;
        fn start_loop(
            self: &Pool,
            terms: &Terms,
            plan: &Plan,
            label: &LoopLabel,
            setup: &mut Encoding,
        ) -> Result<Box<Run>>;
        /// On the current pool. The result is empty, or the first error raised.
        fn evaluate_on_all(command: &mut Encoding) -> Result<Box<View>>;
        /// A worker's error message, with the file that its node lacks.
        fn explain_missing_code(message: &CxxString) -> Vec<u8>;

        type Run;
        fn step(self: &mut Run) -> Result<RunStep>;
        fn supply(self: &mut Run, payload: &mut Encoding) -> Result<()>;
        fn redo(self: &mut Run, first: u64, count: u64);
        /// False if a later iteration has had a side effect. `reason` is for when one turns out to.
        fn rewind(self: &mut Run, first: u64, count: u64, reason: &CxxString) -> bool;
        /// -1 for none.
        fn last_side_effect(self: &Run) -> i64;
        fn note_variable(self: &mut Run, name: &str, is_sliced: bool, bytes: u64);
        fn finish(self: &mut Run) -> Result<()>;
    }

    extern "Rust" {
        type Broadcasts;
        fn new_broadcasts() -> Box<Broadcasts>;
        /// 0 if it is not kept.
        fn reuse(self: &mut Broadcasts, address: usize) -> u64;
        fn add(self: &mut Broadcasts, address: usize, recipe: &mut Writer) -> Result<u64>;
        fn make_room_for_broadcast(bytes: u64) -> bool;
        fn is_broadcast_kept(address: usize) -> bool;
        fn forget_broadcast(address: usize);
        /// On a worker.
        fn broadcast_value(id: u64) -> Result<Value>;
    }

    // spmd blocks

    #[derive(Default)]
    struct BlockFacts {
        has_header: bool,
        source: Vec<u8>,
        inputs: Vec<String>,
        outputs: Vec<String>,
    }

    struct BlockPlace {
        /// In this process.
        is_here: bool,
        is_afar: bool,
        /// If not empty, why it is here although the user expects workers.
        lack: String,
    }

    struct BlockEnd {
        /// A Composite for each output, unless a worker has failed.
        outputs: Vec<Value>,
        /// For each, whether all workers have a value of one size and class.
        is_uniform: Vec<bool>,
        failed_worker: usize,
        /// That worker's error, or else what the first says of the outputs.
        report: Box<View>,
    }

    extern "Rust" {
        type Block;
        fn spmd_header_name() -> &'static str;
        fn plan_block(spmd: &Tree, name: String) -> Result<Box<Block>>;
        fn plan_operation(function: &str, outputs: usize) -> Box<Block>;
        fn is_first_worker() -> bool;
        fn facts(self: &Block) -> &BlockFacts;
        fn take_composite(self: &mut Block, name: &str, composite: &Value) -> Result<()>;
        fn place(self: &mut Block, arguments: &[Value]) -> Result<BlockPlace>;
        fn run(self: &Block, setup: &mut Encoding) -> Result<BlockEnd>;
        /// For a block that runs here. The last must follow the first, however the block ends.
        fn enter_alone() -> Result<()>;
        fn leave_alone() -> Result<()>;
        fn quit_team();
    }

    // Distributed arrays. A value is its number among the kept ones, and 0 stands for none or for a failure.

    enum Form {
        Plain,
        Range,
        Codistributed,
        Distributed,
    }

    struct LocalFacts {
        form: Form,
        dims: Vec<usize>,
        class_name: String,
        is_sparse: bool,
        is_complex: bool,
    }

    struct ArrayParts {
        part: u64,
        dims: Vec<usize>,
        axis: usize,
        partition: Vec<usize>,
        whole: u64,
    }

    struct Corner {
        matrix: u64,
        row: usize,
        column: usize,
    }

    struct ArrayDisplay {
        line: String,
        values: u64,
    }

    extern "Rust" {
        /// It takes over the arguments, and gives up the results.
        fn call_array(function: &str, arguments: &[u64], outputs: usize) -> Result<Vec<u64>>;
        fn describe_array(array: u64) -> Result<ArrayDisplay>;
    }

    unsafe extern "C++" {
        include!("bridge/include/local.h");
        fn call_local(
            function: u64,
            arguments: &[u64],
            outputs: usize,
            results: &mut Vec<u64>,
        ) -> bool;
        fn call_stock(
            function: &str,
            arguments: &[u64],
            outputs: usize,
            results: &mut Vec<u64>,
        ) -> bool;
        fn call_on_workers(
            function: &str,
            arguments: &[u64],
            outputs: usize,
            results: &mut Vec<u64>,
        ) -> bool;
        fn local_column(numbers: &[f64]) -> u64;
        fn local_text(text: &str) -> u64;
        fn local_range(first: f64, step: f64, count: usize) -> u64;
        fn local_cell(items: &[u64]) -> u64;
        fn local_items(cell: u64, items: &mut Vec<u64>) -> bool;
        fn local_numbers(value: u64, numbers: &mut Vec<f64>) -> bool;
        fn local_facts(value: u64) -> LocalFacts;
        fn index_local(value: u64, subscripts: &[u64]) -> u64;
        fn assign_local(value: u64, subscripts: &[u64], given: u64) -> bool;
        fn add_product(
            sum: &Corner,
            factor: f64,
            left: &Corner,
            right: &Corner,
            sizes: &[usize],
        ) -> bool;
        fn unpack_local(packed: Box<View>) -> u64;
        fn share_local(value: u64) -> u64;
        fn release_local(value: u64);
        fn wrap_array(parts: &ArrayParts) -> u64;
        fn unwrap_array(array: u64) -> ArrayParts;
        fn swap_part(array: u64, part: u64) -> u64;
        /// Adds an empty Composite, unless a block would run in this process.
        fn find_crew(results: &mut Vec<u64>) -> bool;
        fn is_in_drange() -> bool;
        fn warn_of_array(id: &str, message: &str);
    }

    // The worker's side

    enum OrderKind {
        Environment,
        Loop,
        Chunk,
        Evaluate,
        End,
        Job,
        Function,
        Task,
        Call,
        Release,
        Block,
        Fetch,
        Store,
        Exit,
    }

    /// Where a worker works. Lists of folders have a colon after each.
    #[derive(Default)]
    struct Place {
        folder: Vec<u8>,
        front: Vec<u8>,
        back: Vec<u8>,
        path: Vec<u8>,
        packages: Vec<String>,
        shipments: u64,
        /// The `AdditionalPaths` that this node lacks.
        missing: Vec<u8>,
    }

    #[derive(Default)]
    struct Raised {
        id: String,
        message: String,
        stack: Vec<Frame>,
    }

    struct Frame {
        file: Vec<u8>,
        name: String,
        line: i32,
        column: i32,
    }

    struct Binding {
        name: String,
        key: u64,
    }

    #[derive(Default)]
    struct BlockOrder {
        source: Vec<u8>,
        inputs: Vec<Binding>,
        outputs: Vec<Binding>,
    }

    struct Order {
        kind: OrderKind,
        block: BlockOrder,
        key: u64,
        code: LoopCode,
        is_script: bool,
        outputs: u32,
        payload: Box<View>,
    }

    extern "Rust" {
        type Worker;
        /// Returns in each new worker. The template itself exits here.
        fn serve_as_template() -> Result<Box<Worker>>;
        /// These three keep the stack where the worker's node can read it.
        fn enter_frame(name: &CxxString, file: &CxxString);
        fn leave_frame();
        /// Returns the frame's line before.
        fn reach_line(line: i32) -> i32;
        fn threads(self: &Worker) -> u32;
        fn next_order(self: &mut Worker) -> Result<Order>;
        /// The next iteration of the chunk, or -1.
        fn claim(self: &mut Worker) -> i64;
        fn set_values(self: &mut Worker, values: &[f64]) -> Result<()>;
        fn announce_side_effect(self: &mut Worker) -> Result<()>;
        fn request_state(
            self: &mut Worker,
            version: i64,
            question: &mut Writer,
        ) -> Result<Box<View>>;
        /// These two do nothing for a task that runs alone. A report ends what the first has begun.
        fn enter_team(self: &mut Worker) -> Result<()>;
        fn leave_team(self: &mut Worker) -> Result<()>;
        fn note_output(self: &mut Worker, outline: &CxxString);
        fn report_done(self: &mut Worker, results: &mut Writer) -> Result<()>;
        fn report_raised(self: &mut Worker, error: &mut Writer) -> Result<()>;
        fn report_serial(self: &mut Worker, reason: &CxxString) -> Result<()>;
        fn report_stopped(self: &mut Worker) -> Result<()>;
        fn say_last_words(self: &Worker);
        fn watch_file(self: &mut Worker, path: &CxxString);
        fn take_edited(self: &mut Worker) -> bool;
        fn report_failed(self: &mut Worker, raised: &Raised) -> Result<()>;

        fn job_place() -> Place;
        fn pool_place() -> Place;
        fn open_pool_of_job() -> Result<()>;
        /// Fails if Octave has asked for a client's file that this node cannot supply.
        fn check_files() -> Result<()>;
        /// Around a shell command, which may write the client's files that it names.
        fn before_command(text: &CxxString);
        fn after_command();
        /// Where no file has been copied, these three return the path that they are given.
        fn original(path: &CxxString) -> Vec<u8>;
        fn relocate(path: &CxxString) -> Vec<u8>;
        fn whereabouts(path: &CxxString) -> Vec<u8>;
    }

    extern "Rust" {
        fn note_own_command() -> Result<()>;
        fn note_clients_folder(folder: &CxxString);
        fn keep_folder();
        /// Empty if the worker has none.
        fn own_folder() -> Vec<u8>;
        fn own_variables() -> Vec<u8>;
        fn resolve_path(path: &CxxString, folder: &CxxString) -> Vec<u8>;
        fn merge_paths(before: &CxxString, now: &CxxString, own: &CxxString) -> Vec<u8>;
        fn report_set_up(what: &str) -> Result<()>;
        fn watch_libraries(octaves_own: &CxxString);
        /// Each file is followed by a zero byte.
        fn take_rebuilt_libraries() -> Vec<u8>;
        fn is_library_loaded(file: &CxxString) -> bool;
    }
}
