% -*- texinfo -*-
% @deftypefn  {} {@var{result} =} spmdReduce (@var{fcn}, @var{value})
% @deftypefnx {} {@var{result} =} spmdReduce (@var{fcn}, @var{value}, @var{target})
% The newer name of @code{gop}.
% @seealso{gop}
% @end deftypefn

function result = spmdReduce (varargin)
  result = __parhive__ ("gop", varargin{:});
end
