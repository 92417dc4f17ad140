% -*- texinfo -*-
% @deftypefn  {} {@var{outputs} =} getAllOutputArguments (@var{job})
% As @code{fetchOutputs}, but a task that has failed or not finished gives empties and a warning.
% @seealso{fetchOutputs}
% @end deftypefn

function outputs = getAllOutputArguments (varargin)
  outputs = __parhive__ ("getAllOutputArguments", varargin{:});
end
