% -*- texinfo -*-
% @deftypefn  {} {@var{value} =} get (@var{object}, @var{name})
% @deftypefnx {} {@var{all} =} get (@var{object})
% Return one property, a cell array of several, or a struct of all.  An array of objects gives
% a row for each.
% @end deftypefn

function value = get (varargin)
  value = __parhive__ ("get", varargin{:});
end
