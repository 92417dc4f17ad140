% -*- texinfo -*-
% @deftypefn  {} {[@var{a}, @var{b}, @dots{}] =} gather (@var{a}, @var{b}, @dots{})
% @deftypefnx {} {@var{X} =} gather (@var{D}, @var{worker})
% Return each array as an ordinary array on this process.  One that is ordinary already is returned
% as it is.
%
% Inside @code{spmd} every worker gets all of a codistributed array, or only the one that is named.
% @seealso{distributed}
% @end deftypefn

function varargout = gather (varargin)
  [varargout{1:nargout}] = __parhive__ ("array", "gather", varargin{:});
end
