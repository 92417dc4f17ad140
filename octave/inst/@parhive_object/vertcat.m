% -*- texinfo -*-
% @deftypefn  {} {@var{column} =} vertcat (@var{objects}, @dots{})
% Join objects one below another.
% @end deftypefn

function column = vertcat (varargin)
  column = __parhive__ ("vertcat", varargin{:});
end
