% -*- texinfo -*-
% @deftypefn  {} {@var{value} =} get (@var{object}, @var{name})
% @deftypefnx {} {@var{all} =} get (@var{object})
% Return one property, a cell array of several, or a struct of all.
% @end deftypefn

function value = get (varargin)
  value = __parhive__ ("get", varargin{:});
end
