% -*- texinfo -*-
% @deftypefn  {} {@var{row} =} horzcat (@var{objects}, @dots{})
% Join objects side by side.
% @end deftypefn

function row = horzcat (varargin)
  row = __parhive__ ("horzcat", varargin{:});
end
