% -*- texinfo -*-
% @deftypefn  {} {} codistributor ()
% @deftypefnx {} {} codistributor ('1d', @var{dim}, @var{partition})
% Return a @code{codistributor1d}, which is the only kind.
% @seealso{codistributor1d}
% @end deftypefn

function scheme = codistributor (varargin)
  scheme = __parhive__ ("codistributor", varargin{:});
end
