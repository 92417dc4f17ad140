% -*- texinfo -*-
% @deftypefn  {} {[@var{k}, @var{y1}, @dots{}] =} fetchNext (@var{futures})
% @deftypefnx {} {[@var{k}, @var{y1}, @dots{}] =} fetchNext (@var{futures}, @var{seconds})
% Wait for the next unread future to finish, and return its index and its outputs.
%
% If the time runs out, all are empty.  A future that has failed is marked as read, and its error is raised.
% @seealso{parfeval, fetchOutputs}
% @end deftypefn

function varargout = fetchNext (varargin)
  [varargout{1:nargout}] = __parhive__ ("fetchNext", varargin{:});
end
