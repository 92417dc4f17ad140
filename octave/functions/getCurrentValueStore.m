% -*- texinfo -*-
% @deftypefn {} {@var{store} =} getCurrentValueStore ()
% On a worker, return the @code{ValueStore} of its job or pool.  On a client, the result is empty.
%
% The client has the same store as @code{@var{job}.ValueStore} or @code{@var{pool}.ValueStore}, and can read
% it while the work runs.  Keys are text, and @var{keys} is one or a cell array of them.
%
% @table @code
% @item @var{store}(@var{key}) = @var{value}
% @itemx put (@var{store}, @var{keys}, @var{values})
% Add or replace entries.  @var{values} is a cell array.
% @item @var{store}(@var{key})
% @itemx get (@var{store}, @var{keys})
% Read one value, or a cell array of them.
% @item keys (@var{store})
% @itemx isKey (@var{store}, @var{keys})
% @itemx remove (@var{store}, @var{keys})
% List, test or remove keys.
% @end table
%
% The properties @code{KeyUpdatedFcn} and @code{KeyRemovedFcn} take a function of the store and a key.
% @seealso{getCurrentFileStore}
% @end deftypefn

function store = getCurrentValueStore ()
  store = __parhive__ ("getCurrentValueStore");
end
