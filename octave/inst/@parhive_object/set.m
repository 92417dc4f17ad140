% -*- texinfo -*-
% @deftypefn  {} {} set (@var{object}, @var{name}, @var{value}, @dots{})
% Change properties.  Their names match in any letter case.
% @end deftypefn

function set (varargin)
  __parhive__ ("set", varargin{:});
end
