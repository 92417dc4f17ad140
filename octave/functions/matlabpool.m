% -*- texinfo -*-
% @deftypefn  {} {} matlabpool [open] [@var{profile}] [@var{size}]
% @deftypefnx {} {} matlabpool (@var{cluster}, @var{size})
% @deftypefnx {} {} matlabpool close [force]
% @deftypefnx {} {@var{n} =} matlabpool ("size")
% @deftypefnx {} {} matlabpool ("addattachedfiles", @var{files})
% @deftypefnx {} {} matlabpool updateattachedfiles
% Open, close or measure the pool, in the classic spelling.
%
% Opening takes the options of @code{parpool}.  The size is 0 when no pool is open.
% @code{addfiledependencies} and @code{updatefiledependencies} are older names still.
% @seealso{parpool, gcp}
% @end deftypefn

function varargout = matlabpool (varargin)
  [varargout{1:nargout}] = __parhive__ ("matlabpool", varargin{:});
end
