% -*- texinfo -*-
% @deftypefn  {} {@var{result} =} gop (@var{fcn}, @var{value})
% @deftypefnx {} {@var{result} =} gop (@var{fcn}, @var{value}, @var{target})
% Combine all workers' values with an associative function of two arguments, in the workers' order.
%
% All must call it, and all get the result.  With a @var{target}, only that worker does, and the others get @code{[]}.
% @seealso{gplus, gcat, spmdReduce}
% @end deftypefn

function result = gop (varargin)
  result = __parhive__ ("gop", varargin{:});
end
