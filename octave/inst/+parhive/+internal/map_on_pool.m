% parcellfun and pararrayfun, as a loop with one iteration for each group of elements. Returns their outputs.
function outputs = map_on_pool (name, count, varargin)
  plan = __parhive__ (name, cellfun ("numel", varargin), varargin{:});
  [inputs, shape] = cell_inputs (name, varargin(3:plan.last_input), plan);
  sizes = plan.sizes;
  if (plan.is_vectorized)
    sizes(:) = 1;
  end
  call = struct ("fcn", varargin(2), "count", count, "inputs", {inputs}, "error_handler", [], "fold", [], ...
                 "is_sliced", cellfun ("numel", inputs) ~= 1 | sum (sizes) == 1);
  if (ischar (call.fcn))
    call.fcn = str2func (call.fcn);
  end
  if (plan.error_handler > 0)
    call.error_handler = varargin{plan.error_handler};
  end
  if (plan.fold > 0 && count > 0)
    call.fold = varargin{plan.fold};
  end
  % An input of one element goes to each worker once, and not with each group.
  columns = cellfun (@(input) input(:), inputs(call.is_sliced), "UniformOutput", false);
  call.inputs(call.is_sliced) = {[]};
  table = run_groups (name, call, mat2cell ([columns{:}], sizes), plan);
  outputs = cell (1, count);
  for k = 1:count
    outputs{k} = join_results (name, table(:, k), shape, plan);
  end
end

% Returns the inputs as cell arrays, whose elements are the arguments of one call each.
function [inputs, shape] = cell_inputs (name, inputs, plan)
  arrays = [inputs(cellfun ("numel", inputs) ~= 1), inputs(1)];
  shape = size (arrays{1});
  if (~size_equal (arrays{1:end - 1}))
    error ("parhive:usage", "%s needs inputs of one size. Only those of one element may differ.", name);
  elseif (plan.is_vectorized)
    split = @(input) mat2cell (input(min (1:prod (shape), numel (input)))(:), plan.sizes);
    inputs = cellfun (split, inputs, "UniformOutput", false);
  elseif (strcmp (name, "pararrayfun"))
    inputs = cellfun (@num2cell, inputs, "UniformOutput", false);
  elseif (~all (cellfun ("isclass", inputs, "cell")))
    error ("parhive:usage", "parcellfun needs cell arrays. For other arrays, use pararrayfun.");
  end
end

% Returns a row of outputs for each call, or the one row that CumFunc has made of them.
function table = run_groups (name, call, groups, plan)
  loop_name = ["the loop of " name];
  % As in the parallel package, each process has its own globals and persistent variables.
  shared_state = parhive.settings ("SharedState");
  restore = onCleanup (@() parhive.settings ("SharedState", shared_state));
  parhive.settings ("SharedState", "private");
  [sizes, is_verbose] = deal (plan.sizes, plan.is_verbose);
  starts = cumsum ([0; cellfun("size", groups(:), 1)]);
  [parts, total, done] = deal (cell (size (groups)), cell (0, call.count), 0);
  accumulate = @(total, part) fold_rows (call.fold, [total; part]);
  report = @(done, more) report_progress (name, done + more, sum (sizes));
  parfor (k = 1:numel (groups), plan.max_workers)
    part = run_group (call, groups{k}, starts(k));
    if (isempty (call.fold))
      parts{k} = part;
    else
      total = accumulate (total, part);
    end
    if (is_verbose)
      done = report (done, sizes(k));
    end
  end
  table = vertcat (total, parts{~cellfun("isempty", parts)});
end

function part = run_group (call, group, start)
  inputs = call.inputs;
  inputs(call.is_sliced) = num2cell (group, 1);
  if (~isempty (call.error_handler))
    handler = call.error_handler;
    renumbered = @(cause, ~, varargin) spread (handler, setfield (cause, "index", start + cause.index), varargin{:});
    inputs(end + 1:end + 2) = {"ErrorHandler", renumbered};
  end
  columns = cell (1, call.count);
  [columns{:}] = cellfun (@spread, {call.fcn}, inputs{:}, "UniformOutput", false);
  part = [columns{1:call.count}];
  if (~isempty (call.fold))
    part = fold_rows (call.fold, part);
  end
end

% cellfun would take the list that a function such as @(x) {x, -x}{:} returns for one output.
function varargout = spread (fcn, varargin)
  [varargout{1:nargout}] = fcn (varargin{:});
end

function total = fold_rows (fold, table)
  total = table(1, :);
  for k = 2:rows (table)
    [total{:}] = fold (total{:}, table{k, :});
  end
end

function done = report_progress (name, done, total)
  fprintf (stderr, "\r%s: %d/%d calculations done%s", name, done, total, repmat ("\n", 1, done == total));
end

function output = join_results (name, results, shape, plan)
  if (plan.fold > 0 && ~isempty (results))
    output = results;
    if (~plan.has_cell_output)
      output = results{1};
    end
    return
  elseif (plan.is_vectorized)
    results = cellfun (@(result) result(:), results, "UniformOutput", false);
    output = vertcat (results{:});
    if (numel (output) ~= prod (shape))
      error ("parhive:usage", "with Vectorized, %s needs one value for each element. Leave that option out.", name);
    elseif (plan.has_cell_output)
      output = num2cell (output);
    end
  elseif (plan.has_cell_output)
    output = results;
  elseif (all (cellfun ("numel", results) == 1))
    output = vertcat (results{:});
  else
    error ("parhive:usage", "%s needs one value from each call. Give it 'UniformOutput', false.", name);
  end
  output = reshape (output, shape);
end
