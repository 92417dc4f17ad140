% -*- texinfo -*-
% @deftypefn {} {@var{store} =} getCurrentFileStore ()
% On a worker, return the @code{FileStore} of its job or pool.  On a client, the result is empty.
%
% It is like a @code{ValueStore}, but holds files, so workers and their client need no shared folder.
% @seealso{copyFileToStore, copyFileFromStore, getCurrentValueStore}
% @end deftypefn

function store = getCurrentFileStore ()
  store = __parhive__ ("getCurrentFileStore");
end
