% -*- texinfo -*-
% @deftypefn {} {[@var{a}, @var{b}, @dots{}] =} gather (@var{a}, @var{b}, @dots{})
% Return each array as an ordinary array on this process.
%
% An array that is ordinary already is returned as it is.
% @end deftypefn

function varargout = gather (varargin)
  if (nargin == 0 || nargout > nargin)
    error ("parhive:usage", "gather returns one output for each input. See 'help gather'.");
  end
  varargout = varargin(1:max (nargout, 1));
end
